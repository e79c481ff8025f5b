-- JSON_TEXT columns are parsed when read. `position` orders lists and is never reused, so a cursor
-- stays valid. `sha256` is the digest of the file that a row names.

CREATE TABLE datasets (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    sha256 TEXT NOT NULL,
    record JSON_TEXT NOT NULL
);

CREATE TABLE models (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    sha256 TEXT NOT NULL,
    record JSON_TEXT NOT NULL
);

CREATE TABLE operating_points (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    model TEXT NOT NULL REFERENCES models (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    record JSON_TEXT NOT NULL,
    UNIQUE (model, name)
);

CREATE TABLE jobs (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    started_at TEXT,
    finished_at TEXT,
    kind TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued'
        CHECK (state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    request JSON_TEXT NOT NULL,
    idempotency_key TEXT UNIQUE,
    fingerprint TEXT,
    attempts INTEGER NOT NULL DEFAULT 0, -- starts since the last checkpoint or clean stop
    progress JSON_TEXT,
    result JSON_TEXT,
    stats JSON_TEXT,
    warnings JSON_TEXT NOT NULL DEFAULT '[]',
    error JSON_TEXT,
    sha256 TEXT -- of a predict job's rows
);
CREATE INDEX jobs_by_state ON jobs (state, position);

-- What unfinished jobs need. The references keep it from being deleted.
CREATE TABLE job_inputs (
    job TEXT NOT NULL REFERENCES jobs (id),
    dataset TEXT REFERENCES datasets (id),
    model TEXT REFERENCES models (id)
);
CREATE INDEX job_inputs_by_job ON job_inputs (job);
CREATE INDEX job_inputs_by_dataset ON job_inputs (dataset);
CREATE INDEX job_inputs_by_model ON job_inputs (model);

CREATE TABLE checkpoints (
    job TEXT NOT NULL REFERENCES jobs (id),
    part INTEGER NOT NULL,
    done INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    state BLOB NOT NULL,
    PRIMARY KEY (job, part)
);
