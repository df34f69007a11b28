# Turnscope on a ClickHouse server. docs/operations.md has the first steps.
name: turnscope

services:
  turnscope:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      TURNSCOPE_CLICKHOUSE: http://turnscope:${CLICKHOUSE_PASSWORD:?set it to letters and digits}@clickhouse:8123
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    volumes:
      - turnscope:/data
    depends_on:
      clickhouse:
        condition: service_healthy
    init: true
    stop_grace_period: 60s
    restart: unless-stopped

  clickhouse:
    image: clickhouse/clickhouse-server:26.11
    environment:
      CLICKHOUSE_USER: turnscope
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?set it to letters and digits}
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./clickhouse.xml:/etc/clickhouse-server/config.d/turnscope.xml:ro
    ulimits:
      nofile: 262144
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
      interval: 5s
      retries: 30
    restart: unless-stopped

volumes:
  turnscope:
  clickhouse:
