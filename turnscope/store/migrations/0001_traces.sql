-- Metadata: one row for each span, log record or score. ClickHouse sets `arrived_at`, the same for a whole insert.
-- The minute leads the key so that new rows lie together, however large the table grows.
-- Here and in `contents` reads skip most parts by their time, so merges can be wide and rare.
CREATE TABLE IF NOT EXISTS spans (
    arrived_at DateTime64(6, 'UTC') DEFAULT now64(6) CODEC(Delta, ZSTD(1)),
    project LowCardinality(String),
    trace_id String CODEC(ZSTD(1)),
    start_ns UInt64 CODEC(Delta, ZSTD(1)),
    facts String CODEC(ZSTD(1)),
    record UInt64 DEFAULT cityHash64(facts) CODEC(NONE),
    users Array(String) CODEC(ZSTD(1)),
    conversations Array(String) CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(arrived_at)
PRIMARY KEY (toStartOfMinute(arrived_at), project, trace_id)
ORDER BY (toStartOfMinute(arrived_at), project, trace_id, record)
SETTINGS index_granularity = 512, merge_selector_base = 16;

-- Content: each redacted value once for its trace. Granules are small, as a list of runs reads one for each row.
CREATE TABLE IF NOT EXISTS contents (
    arrived_at DateTime64(6, 'UTC') DEFAULT now64(6) CODEC(Delta, ZSTD(1)),
    project LowCardinality(String),
    trace_id String CODEC(ZSTD(1)),
    key UInt64 CODEC(ZSTD(1)),
    body String CODEC(ZSTD(1)),
    rules Array(LowCardinality(String)) CODEC(ZSTD(1)),
    tool LowCardinality(String) CODEC(ZSTD(1)),
    -- JSON's escapes and typographic punctuation part words too.
    INDEX words body TYPE text(
        tokenizer = splitByNonAlpha,
        preprocessor = lowerUTF8(replaceRegexpAll(body, '\\\\(u00..|.)|[\\x{A0}-\\x{BF}\\x{2000}-\\x{2BFF}]', ' '))
    )
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(arrived_at)
PRIMARY KEY (toStartOfHour(arrived_at), project, trace_id)
ORDER BY (toStartOfHour(arrived_at), project, trace_id, key)
SETTINGS index_granularity = 64, min_compress_block_size = 16384, merge_selector_base = 16;

-- Where each assembled trace lies: the minutes in which its rows arrived, and each start that its run has had.
CREATE TABLE IF NOT EXISTS traces (
    project LowCardinality(String),
    trace_id String CODEC(ZSTD(1)),
    started_at DateTime64(6, 'UTC') CODEC(ZSTD(1)),
    version UInt32 CODEC(ZSTD(1)),
    is_run Bool,
    arrived_at DateTime64(6, 'UTC') CODEC(ZSTD(1)),
    last_arrived_at DateTime64(6, 'UTC') CODEC(ZSTD(1)),
    minutes Array(UInt32) CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(version)
PARTITION BY toYYYYMM(arrived_at)
PRIMARY KEY (project, trace_id)
ORDER BY (project, trace_id, started_at)
SETTINGS index_granularity = 256;

-- One row for each run (model/run_row.py). Read it with FINAL. `version` is the number of records that went into it.
CREATE TABLE IF NOT EXISTS runs (
    project LowCardinality(String),
    started_at DateTime64(6, 'UTC') CODEC(Delta, ZSTD(1)),
    trace_id String CODEC(ZSTD(1)),
    version UInt32,
    superseded UInt8,
    arrived_at DateTime64(6, 'UTC') CODEC(Delta, ZSTD(1)),
    last_arrived_at DateTime64(6, 'UTC') CODEC(Delta, ZSTD(1)),
    minutes Array(UInt32),
    duration_ms Float64,
    agent LowCardinality(String),
    outcome LowCardinality(String),
    outcome_inferred Bool,
    turn_count UInt32,
    turn_cap Nullable(UInt32),
    user_id String,
    conversation_id String,
    prompt_version LowCardinality(String),
    models Array(LowCardinality(String)),
    goal_key UInt64,
    answer_key UInt64,
    model_calls UInt32,
    tool_call_count UInt32,
    tool_errors UInt32,
    sub_agent_count UInt32,
    span_count UInt32,
    input_tokens Nullable(UInt64),
    cached_input_tokens Nullable(UInt64),
    output_tokens Nullable(UInt64),
    cost_usd Nullable(Float64),
    unpriced_calls UInt32,
    sensitive_calls UInt32,
    wasted_usd Nullable(Float64),
    warnings Array(String),
    scores Map(String, Float64),
    findings String,
    finding_kind Array(LowCardinality(String)),
    finding_tool Array(LowCardinality(String)),
    finding_usd Array(Float64),
    turn_usd Array(Float32),
    call_tool Array(LowCardinality(String)),
    call_agent Array(LowCardinality(String)),
    call_turn Array(UInt32),
    call_status Array(LowCardinality(String)),
    call_ms Array(Nullable(Float32)),
    call_result_size Array(Nullable(UInt32)),
    call_empty Array(Bool),
    call_sensitive Array(Bool),
    call_approval Array(LowCardinality(String)),
    call_arguments_key Array(UInt64),
    call_numbers Array(Map(String, Float64)),
    offered_tool Array(LowCardinality(String)),
    offered_size Array(UInt64),
    INDEX users user_id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX conversations conversation_id TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(version, superseded)
PARTITION BY toYYYYMM(arrived_at)
PRIMARY KEY (project, started_at)
ORDER BY (project, started_at, trace_id)
SETTINGS index_granularity = 1024;

-- How far assembly has come, so that a restart goes on from there.
CREATE TABLE IF NOT EXISTS progress (
    task String,
    reached_at DateTime64(6, 'UTC')
)
ENGINE = ReplacingMergeTree
ORDER BY task;
