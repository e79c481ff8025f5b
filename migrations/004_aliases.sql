-- Names for models. The references keep what an alias uses from being deleted. Its history has
-- none, since it outlives the models that it mentions.

CREATE TABLE aliases (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    model TEXT NOT NULL REFERENCES models (id),
    operating_point TEXT,
    version INTEGER NOT NULL DEFAULT 1,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    updated_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    FOREIGN KEY (model, operating_point) REFERENCES operating_points (model, name)
);
CREATE INDEX aliases_by_model ON aliases (model, operating_point);

CREATE TABLE alias_history (
    alias TEXT NOT NULL REFERENCES aliases (name) ON DELETE CASCADE,
    version INTEGER NOT NULL,
    model TEXT NOT NULL,
    operating_point TEXT,
    at TEXT NOT NULL,
    PRIMARY KEY (alias, version)
) WITHOUT ROWID;
