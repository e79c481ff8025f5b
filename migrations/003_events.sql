-- What a job has reported. `job` is its position. `key` is equal for two reports of one thing, so
-- that a fit which goes back to its checkpoint does not repeat itself.

CREATE TABLE events (
    job INTEGER NOT NULL REFERENCES jobs (position) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    type TEXT NOT NULL,
    key INTEGER,
    data TEXT NOT NULL,
    PRIMARY KEY (job, number)
) WITHOUT ROWID;
CREATE UNIQUE INDEX events_by_key ON events (job, type, key) WHERE key IS NOT NULL;

-- Triggers record the states, so that no change can be committed without its event.

CREATE VIEW next_state_events AS
SELECT position AS job,
       (SELECT coalesce(max(number), 0) + 1 FROM events WHERE job = position) AS number,
       json_object(
           'state', state,
           'done', json(iif(state IN ('queued', 'running'), 'false', 'true')),
           'at', coalesce(finished_at, iif(started_at IS NULL, created_at, NULL),
                          strftime('%Y-%m-%dT%H:%M:%fZ')),
           'model', result ->> 'model',
           'error', json(error)) AS data
FROM jobs;

INSERT INTO events (job, number, type, data)
SELECT job, number, 'state', data FROM next_state_events;

CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
    INSERT INTO events (job, number, type, data)
    SELECT job, number, 'state', data FROM next_state_events WHERE job = new.position;
END;

CREATE TRIGGER job_changed AFTER UPDATE OF state ON jobs WHEN new.state != old.state BEGIN
    INSERT INTO events (job, number, type, data)
    SELECT job, number, 'state', data FROM next_state_events WHERE job = new.position;
END;
