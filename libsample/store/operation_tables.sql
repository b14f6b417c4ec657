-- Part of format 2. A session gets these tables with its first system call or disk request.

-- What descriptors stood for.
CREATE TABLE IF NOT EXISTS targets (
  id     INTEGER PRIMARY KEY,
  run_id INTEGER NOT NULL REFERENCES runs,
  kind   TEXT NOT NULL,  -- file, socket or pipe
  name   TEXT NOT NULL   -- such as '[other files]' for those past the bound on their number
);

-- Exact sums of system calls and disk requests, in the slice in which they ended. The calls' time
-- is in `counts` too, by stack.
CREATE TABLE IF NOT EXISTS operations (
  slice_id   INTEGER NOT NULL REFERENCES slices,
  event_id   INTEGER NOT NULL REFERENCES events,
  thread_id  INTEGER NOT NULL REFERENCES threads,
  name       TEXT NOT NULL,     -- such as 'openat'; or read, write, writeback, flush or discard
  device     TEXT NOT NULL,     -- '' for a system call
  target_id  INTEGER NOT NULL,  -- 0 if there is none, or it is not known
  outcome    TEXT NOT NULL,     -- '' for success, an error such as 'ENOENT', or 'unfinished'
  bucket     INTEGER NOT NULL,  -- each took (4 + bucket % 4) * 2^(bucket / 4 - 2) ns, or a little more
  calls      INTEGER NOT NULL,  -- 0 for bytes that were merged into another row's request
  bytes      INTEGER NOT NULL,
  total_ns   INTEGER NOT NULL,
  longest_ns INTEGER NOT NULL,
  frame_id   INTEGER NOT NULL REFERENCES frames,  -- this and the stack are the longest one's
  stack_id   INTEGER NOT NULL,
  PRIMARY KEY (slice_id, event_id, thread_id, name, device, target_id, outcome, bucket)
) WITHOUT ROWID;
