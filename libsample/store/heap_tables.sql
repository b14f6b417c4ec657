-- Part of format 2. A session gets these tables with its first allocation.

-- Allocations are counts. But what is live is no sum over time, so heap-live and heap-peak are
-- stored as signed changes: their figure at the end of a slice is the sum of the rows up to it.
-- A block that is freed in the slice that it was allocated in has no row of heap-live.
CREATE TABLE IF NOT EXISTS heap_changes (
  slice_id           INTEGER NOT NULL REFERENCES slices,
  allocated_slice_id INTEGER NOT NULL,  -- if ageing has merged it, the next lower id
  event_id           INTEGER NOT NULL REFERENCES events,
  thread_id          INTEGER NOT NULL REFERENCES threads,  -- this and the place are the allocation's
  frame_id           INTEGER NOT NULL REFERENCES frames,
  stack_id           INTEGER NOT NULL,
  samples            INTEGER NOT NULL,
  weight             INTEGER NOT NULL,  -- the estimated bytes
  blocks             INTEGER NOT NULL,  -- and number of blocks
  PRIMARY KEY (slice_id, allocated_slice_id, event_id, thread_id, frame_id, stack_id)
) WITHOUT ROWID;

-- When a process's heap was followed. A cache differs from a leak by how long it has not grown.
CREATE TABLE IF NOT EXISTS heap_spans (
  process_id INTEGER PRIMARY KEY REFERENCES processes,
  began_ns   INTEGER NOT NULL,
  ended_ns   INTEGER  -- NULL if it was running at the end of its run
);
