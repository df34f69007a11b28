-- Policies, purges, holds, erasures and sealed subjects, as JSON (store/ledger.py). Read it with FINAL.
-- They share a table so that one insert records a request whole, and one query tells whether anything changed.
CREATE TABLE IF NOT EXISTS compliance_records (
    project LowCardinality(String),
    kind LowCardinality(String),
    key String,
    body String CODEC(ZSTD(1)),
    written_at DateTime64(6, 'UTC') DEFAULT now64(6)
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY (project, kind, key);

-- The traces that each erasure has marked. Rows are only ever added: a new one, even a repeat, reopens its erasure.
CREATE TABLE IF NOT EXISTS erased_runs (
    project LowCardinality(String),
    erasure String,
    trace_id String CODEC(ZSTD(1))
)
ENGINE = MergeTree
ORDER BY (project, erasure, trace_id);

-- The traces that each legal hold keeps. Every deletion leaves them out.
CREATE TABLE IF NOT EXISTS held_runs (
    project LowCardinality(String),
    hold String,
    trace_id String CODEC(ZSTD(1)),
    matched LowCardinality(String)
)
ENGINE = ReplacingMergeTree
ORDER BY (project, hold, trace_id);

-- The latest word from each process that shares a server (model/erasure.py, Heartbeat). Read it with FINAL.
CREATE TABLE IF NOT EXISTS heartbeats (
    process String,
    body String,
    written_at DateTime64(6, 'UTC') DEFAULT now64(6)
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY process;
