-- Incidents, actions, deliveries and each project's latest evaluation (model/alert.py), as JSON. Read it with FINAL.
-- They share a table so that one insert records a whole evaluation or none of it.
CREATE TABLE IF NOT EXISTS alert_records (
    project LowCardinality(String),
    kind LowCardinality(String),
    key String,
    incident String,
    body String CODEC(ZSTD(1)),
    written_at DateTime64(6, 'UTC') DEFAULT now64(6)
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY (project, kind, key);
