-- Part of format 2. A session gets these tables when it first has a row for one of them.

-- What the user says of a run, such as a release or a data centre.
CREATE TABLE IF NOT EXISTS run_labels (
  run_id INTEGER NOT NULL REFERENCES runs,
  key    TEXT NOT NULL,
  value  TEXT NOT NULL,
  PRIMARY KEY (run_id, key)
) WITHOUT ROWID;

-- The start that a run was first stored with, if the clock has since been set back to before that.
-- `opfleet push` knows a run by it.
CREATE TABLE IF NOT EXISTS first_starts (
  run_id     INTEGER PRIMARY KEY REFERENCES runs,
  started_ns INTEGER NOT NULL
);

-- The last events that a reset has erased, and their runs. This is all that outlives one.
-- `opfleet push` counts what it had not sent of them as lost.
CREATE TABLE IF NOT EXISTS erased_events (
  run_id     INTEGER NOT NULL,
  host       TEXT NOT NULL,
  started_ns INTEGER NOT NULL,
  ended_ns   INTEGER NOT NULL,
  event_id   INTEGER NOT NULL,
  name       TEXT NOT NULL,
  unit       TEXT NOT NULL,
  kind       TEXT NOT NULL,
  period     INTEGER NOT NULL,
  frequency  INTEGER NOT NULL,
  kernel     INTEGER NOT NULL,
  user       INTEGER NOT NULL,
  samples    INTEGER NOT NULL  -- with those that had expired; of operations, their number
);
