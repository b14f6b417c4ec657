-- The rest of format 2. A session has one of these tables only once something has been written to
-- it, and a table that is missing counts as empty. So a small recording stays small, and a new kind
-- of recording needs no new format. No program writes them yet.

-- What the user says of a run, such as a release or a data centre.
CREATE TABLE IF NOT EXISTS run_labels (
  run_id INTEGER NOT NULL REFERENCES runs,
  key    TEXT NOT NULL,
  value  TEXT NOT NULL,
  PRIMARY KEY (run_id, key)
) WITHOUT ROWID;

-- `totals` without the processes, for a flat report whose time doesn't grow with their number. It
-- covers the same slices. A process with no known executable counts under its name.
CREATE TABLE IF NOT EXISTS application_totals (
  event_id       INTEGER NOT NULL REFERENCES events,
  application_id INTEGER NOT NULL,  -- an image, or 0
  process_name   TEXT NOT NULL,     -- '' unless application_id is 0
  idle           INTEGER NOT NULL,
  frame_id       INTEGER NOT NULL REFERENCES frames,
  samples        INTEGER NOT NULL,
  weight         INTEGER NOT NULL,
  PRIMARY KEY (event_id, application_id, process_name, idle, frame_id)
) WITHOUT ROWID;

-- What system calls and disk requests act on.
CREATE TABLE IF NOT EXISTS targets (
  id   INTEGER PRIMARY KEY,
  kind TEXT NOT NULL,  -- file, socket, pipe or device; 'others' past the limit on their number
  name TEXT NOT NULL
);

-- Exact sums of system calls or disk requests, of an event of the kind 'operations'. Their sampled
-- stacks are counts of that event.
CREATE TABLE IF NOT EXISTS operations (
  slice_id   INTEGER NOT NULL REFERENCES slices,
  event_id   INTEGER NOT NULL REFERENCES events,
  thread_id  INTEGER NOT NULL REFERENCES threads,
  name       TEXT NOT NULL,     -- such as 'openat', whatever its number is on that architecture
  target_id  INTEGER NOT NULL,  -- 0 if it is not known
  outcome    TEXT NOT NULL,     -- '' for success, an error such as 'ENOENT', or 'unfinished'
  bucket     INTEGER NOT NULL,  -- of the histogram: these calls took 2^(bucket/4) ns, or a little more
  calls      INTEGER NOT NULL,
  bytes      INTEGER NOT NULL,
  total_ns   INTEGER NOT NULL,
  longest_ns INTEGER NOT NULL,
  PRIMARY KEY (slice_id, event_id, thread_id, name, target_id, outcome, bucket)
) WITHOUT ROWID;
