-- The audit log (model/audit.py). It is only ever appended to, so the engine replaces nothing: an insert that was
-- retried leaves identical rows, which reads drop.
CREATE TABLE IF NOT EXISTS audit (
    chain LowCardinality(String),
    sequence UInt64 CODEC(Delta, ZSTD(1)),
    at DateTime64(6, 'UTC') CODEC(Delta, ZSTD(1)),
    project LowCardinality(String),
    actor LowCardinality(String),
    key_id LowCardinality(String),
    action LowCardinality(String),
    details String CODEC(ZSTD(1)),
    previous String CODEC(ZSTD(1)),
    seal String CODEC(ZSTD(1))
)
ENGINE = MergeTree
PARTITION BY toYYYYMM(at)
ORDER BY (chain, sequence)
SETTINGS index_granularity = 1024;
