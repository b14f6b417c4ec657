-- The tables that every session has, in format 2. With the other .sql files here they are a
-- public interface, described in docs/store.md. Once a format is released, a change needs a new
-- user_version, a migration and a fixture. Times are nanoseconds since 1970, UTC.

-- One row for each daemon or import that added to the session.
CREATE TABLE runs (
  id         INTEGER PRIMARY KEY,
  started_ns INTEGER NOT NULL,
  ended_ns   INTEGER NOT NULL,  -- the last commit
  sampled_ns INTEGER NOT NULL,  -- how long sampling was on
  host       TEXT NOT NULL,
  kernel     TEXT NOT NULL,
  machine    TEXT NOT NULL,     -- as `uname -m`
  cpu_model  TEXT NOT NULL,
  cpu_mhz    INTEGER NOT NULL,  -- 0 if it is not known
  cpus       INTEGER NOT NULL,  -- how many were sampled
  target     TEXT NOT NULL,     -- what was profiled, in words
  settings   TEXT NOT NULL      -- in the form of settings.conf
);

CREATE TABLE events (
  id         INTEGER PRIMARY KEY,
  run_id     INTEGER NOT NULL REFERENCES runs,
  name       TEXT NOT NULL,
  unit       TEXT NOT NULL,     -- of weights: 'ns', 'events' or 'bytes'
  period     INTEGER NOT NULL,  -- events per sample; 0 if the kernel varied it
  frequency  INTEGER NOT NULL,  -- samples a second; 0 if a period was asked for
  kernel     INTEGER NOT NULL,  -- its scope: whether kernel code was sampled, and user code
  user       INTEGER NOT NULL,
  counted    INTEGER NOT NULL,  -- the kernel's own count, as of the last dump or stop
  enabled_ns INTEGER NOT NULL,  -- running_ns is less when the event had to share a counter
  running_ns INTEGER NOT NULL,
  kind       TEXT NOT NULL DEFAULT 'samples'  -- or 'waits', whose weights are measured times; or the
                                              -- heap's 'allocated_bytes', 'allocations', 'live_bytes'
                                              -- and 'peak_bytes', whose period is in bytes
);

-- One build may have several rows; they share content_hash.
CREATE TABLE images (
  id           INTEGER PRIMARY KEY,
  kind         TEXT NOT NULL,  -- elf, vdso, kernel, module, bpf, anonymous, code, unknown, excluded
  path         TEXT NOT NULL,  -- as the process saw it
  build_id     TEXT NOT NULL,  -- hex; '' if there is none
  content_hash TEXT NOT NULL,  -- SHA-256, and the name of the copy in images/; '' if not known
  anchor       TEXT NOT NULL,  -- for the kernel, the symbol that offsets count from
  problem      TEXT NOT NULL,  -- why the code could not be identified; '' if it could
  checksum     INTEGER         -- CRC-32 of the contents, to check the copy quickly
);

-- One row for each exec. A reused pid is a new row. Rows with pid -1 and a negative id stand for
-- an application's exited processes, after ageing.
CREATE TABLE processes (
  id             INTEGER PRIMARY KEY,
  run_id         INTEGER NOT NULL REFERENCES runs,
  pid            INTEGER NOT NULL,
  name           TEXT NOT NULL,
  application_id INTEGER REFERENCES images,  -- the executable, if it is known
  idle           INTEGER NOT NULL,           -- 1 for the row that holds the CPUs' idle time
  parent_pid     INTEGER,
  command        TEXT                        -- the arguments, joined by spaces; NULL if not read
);

-- A thread gets another row when its name or cgroup changes.
CREATE TABLE threads (
  id         INTEGER PRIMARY KEY,
  process_id INTEGER NOT NULL REFERENCES processes,
  tid        INTEGER NOT NULL,
  name       TEXT NOT NULL,
  cgroup     TEXT NOT NULL  -- '' if it is not known
);

-- A place in an image. The same place may have several rows.
CREATE TABLE frames (
  id       INTEGER PRIMARY KEY,
  image_id INTEGER NOT NULL REFERENCES images,
  offset   INTEGER NOT NULL  -- 64 bits, unsigned
);

-- A prefix tree of callers. A root has no parent and no frame, and says how its stacks ended.
CREATE TABLE stacks (
  id        INTEGER PRIMARY KEY,
  parent_id INTEGER REFERENCES stacks,  -- below id, if there is one
  frame_id  INTEGER REFERENCES frames,  -- a place inside the call instruction
  ending    TEXT
);

-- Names of code that has no file, for the sampled ranges only. Ranges may overlap.
CREATE TABLE symbols (
  image_id INTEGER NOT NULL REFERENCES images,
  offset   INTEGER NOT NULL,
  size     INTEGER NOT NULL,
  name     TEXT NOT NULL,
  PRIMARY KEY (image_id, offset, size, name)
) WITHOUT ROWID;

CREATE TABLE slices (
  id         INTEGER PRIMARY KEY,
  run_id     INTEGER NOT NULL REFERENCES runs,
  started_ns INTEGER NOT NULL,
  ended_ns   INTEGER NOT NULL,
  detail     INTEGER NOT NULL  -- 0 full, 1 widened; without 2 CPUs, 3 exited threads, 4 stacks, 5 counts
);

CREATE TABLE counts (
  slice_id  INTEGER NOT NULL REFERENCES slices,
  event_id  INTEGER NOT NULL REFERENCES events,
  thread_id INTEGER NOT NULL REFERENCES threads,
  state     INTEGER NOT NULL,  -- the thread's: 0 running, 1 runnable; blocked on 2 a lock, 3 a disk,
                               -- 4 a network or pipe, 5 a sleep, 6 a child, 7 other, 8 unknown
  cpu       INTEGER NOT NULL,  -- -1 if it is not known
  frame_id  INTEGER NOT NULL REFERENCES frames,
  stack_id  INTEGER NOT NULL,  -- the callers; 0 if none were recorded
  samples   INTEGER NOT NULL,
  weight    INTEGER NOT NULL,  -- the sum of the samples' periods
  PRIMARY KEY (slice_id, event_id, thread_id, state, cpu, frame_id, stack_id)
) WITHOUT ROWID;

-- With off-CPU recording: each thread's time on a CPU, measured at its context switches.
CREATE TABLE running_times (
  slice_id   INTEGER NOT NULL REFERENCES slices,
  thread_id  INTEGER NOT NULL REFERENCES threads,
  running_ns INTEGER NOT NULL,
  PRIMARY KEY (slice_id, thread_id)
) WITHOUT ROWID;

-- The sums of counts, for the slices up to rollup.slice_id.
CREATE TABLE totals (
  event_id   INTEGER NOT NULL REFERENCES events,
  process_id INTEGER NOT NULL REFERENCES processes,
  frame_id   INTEGER NOT NULL REFERENCES frames,
  samples    INTEGER NOT NULL,
  weight     INTEGER NOT NULL,
  PRIMARY KEY (event_id, process_id, frame_id)
) WITHOUT ROWID;

-- One row.
CREATE TABLE rollup (
  slice_id INTEGER NOT NULL,
  saved_as TEXT  -- while the session is being moved to NAME.db; see docs/store.md
);
INSERT INTO rollup (slice_id) VALUES (0);

CREATE TABLE losses (
  slice_id    INTEGER NOT NULL REFERENCES slices,
  event_id    INTEGER NOT NULL REFERENCES events,
  cpu         INTEGER NOT NULL,
  cause       TEXT NOT NULL,
  samples     INTEGER NOT NULL,  -- samples that were taken and not stored
  duration_ns INTEGER NOT NULL,  -- time in which none were taken
  incidents   INTEGER NOT NULL
);
CREATE INDEX losses_by_slice ON losses (slice_id);
