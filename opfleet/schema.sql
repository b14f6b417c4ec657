-- The fleet's tables in ClickHouse, in version 1; docs/fleet.md describes them. Each shard has them
-- all. Times are nanoseconds since 1970, and `minute` and `week` count from there too. Ids are
-- hashes of contents, so hosts agree on them without talking.

CREATE DATABASE IF NOT EXISTS opsample;

-- A run belongs to one of the shards that there were when it began.
CREATE TABLE IF NOT EXISTS opsample.shards (position UInt64, url String, added Int64)
ENGINE = ReplacingMergeTree ORDER BY position;

-- Nothing before the latest of these counts, even if its partition is still there.
CREATE TABLE IF NOT EXISTS opsample.horizons (time Int64) ENGINE = MergeTree ORDER BY time;

-- A row is written last, and makes the rows with its `attempt` count. Rows of other attempts are
-- what failed pushes have left. A run has one batch with each number.
CREATE TABLE IF NOT EXISTS opsample.batches (
  run UInt64, number UInt64, attempt UInt64, pushed Int64,
  host String, labels String,  -- KEY=VALUE, one to a line
  sender UInt64,               -- the id of those two
  labels_id UInt64, folder UInt64, run_started Int64,
  started Int64, ended Int64, last_slice Int64,
  events Array(UInt64),
  accounted Array(Int64),  -- for each event: the samples that are in this batch, or expired unsent
  lost Int64,
  kernel String, machine String, cpu_model String, cpu_mhz Int64, cpus Int64,
  target String, settings String
) ENGINE = MergeTree PARTITION BY intDiv(ended, 604800000000000) ORDER BY (run, number);

-- As a session's counts, without CPUs. `time` is the middle of the slice. A negative row takes back
-- an earlier one, whose slice has been sent again as part of a wider one.
CREATE TABLE IF NOT EXISTS opsample.counts (
  minute UInt32, time Int64, width Int64, attempt UInt64, sender UInt64, labels_id UInt64,
  service UInt64, task UInt64, event UInt64, state UInt8,
  image UInt64, offset UInt64, stack UInt64, samples Int64, weight Int64
) ENGINE = MergeTree PARTITION BY intDiv(minute, 1440)
ORDER BY (service, minute, attempt, task, event, image, offset, stack);

-- All that is no count, by its kind:
--   kind       samples  weight    extra      mark                    longest
--   running             time
--   loss       samples  duration  incidents
--   heap       samples  bytes     blocks     when it was allocated
--   span                                     when a heap was begun   when it ended, or 0
--   operation  calls    time      bytes      bucket                  longest
-- A span's task is its process.
CREATE TABLE IF NOT EXISTS opsample.details (
  minute UInt32, time Int64, width Int64, attempt UInt64, sender UInt64, labels_id UInt64,
  service UInt64, task UInt64, event UInt64, state UInt8,
  image UInt64, offset UInt64, stack UInt64, samples Int64, weight Int64,
  kind String, name String, device String, target_kind String, target String, outcome String,
  extra Int64, mark Int64, longest Int64
) ENGINE = MergeTree PARTITION BY intDiv(minute, 1440)
ORDER BY (kind, service, minute, attempt, task);

-- Counts added up over hosts and tasks, for `minutes` of 1 and 10. As with batches, a row of
-- `rollups` makes those with its id count, in place of the batches that `rolled` lists for it.
CREATE TABLE IF NOT EXISTS opsample.sums (
  minute UInt32, minutes UInt32, rollup UInt64, labels_id UInt64, service UInt64, event UInt64,
  state UInt8, image UInt64, offset UInt64, stack UInt64, samples Int64, weight Int64
) ENGINE = MergeTree PARTITION BY intDiv(minute, 1440)
ORDER BY (service, minutes, minute, rollup, image, offset, stack);

CREATE TABLE IF NOT EXISTS opsample.rolled (rollup UInt64, attempt UInt64, started Int64, ended Int64)
ENGINE = MergeTree PARTITION BY intDiv(ended, 604800000000000) ORDER BY ended;

CREATE TABLE IF NOT EXISTS opsample.rollups (number UInt64, rollup UInt64)
ENGINE = MergeTree ORDER BY number;

-- What the ids stand for. A row is there again for each week in which it is used, so that it
-- expires with the last counts that need it.
CREATE TABLE IF NOT EXISTS opsample.events (
  week UInt32, id UInt64, name String, unit String, kind String, period UInt64, frequency UInt64,
  kernel UInt8, user UInt8
) ENGINE = ReplacingMergeTree PARTITION BY week ORDER BY id;

-- The processes of one name and one build.
CREATE TABLE IF NOT EXISTS opsample.services (
  week UInt32, id UInt64, name String, application String, image UInt64, idle UInt8
) ENGINE = ReplacingMergeTree PARTITION BY week ORDER BY id;

CREATE TABLE IF NOT EXISTS opsample.tasks (
  week UInt32, id UInt64, process UInt64, service UInt64, pid Int64, command String,
  tid Int64, name String, cgroup String,
  position Int64  -- of a thread's names, the latest has the highest
) ENGINE = ReplacingMergeTree PARTITION BY week ORDER BY id;

CREATE TABLE IF NOT EXISTS opsample.images (
  week UInt32, id UInt64, kind String, path String, build_id String, content_hash String,
  anchor String, problem String,
  code String  -- a script's function with its lines, in RowBinary
) ENGINE = ReplacingMergeTree PARTITION BY week ORDER BY id;

-- As in a session: the names of code that has no file.
CREATE TABLE IF NOT EXISTS opsample.symbols (
  week UInt32, id UInt64, image UInt64, offset UInt64, size UInt64, name String
) ENGINE = ReplacingMergeTree PARTITION BY week ORDER BY id;

-- For plain SQL alone. Reports name the code from its files.
CREATE TABLE IF NOT EXISTS opsample.frames (
  week UInt32, id UInt64, image UInt64, offset UInt64, function String
) ENGINE = ReplacingMergeTree PARTITION BY week ORDER BY id;

-- The callers, the outermost first.
CREATE TABLE IF NOT EXISTS opsample.stacks (
  week UInt32, id UInt64, ending String, images Array(UInt64), offsets Array(UInt64)
) ENGINE = ReplacingMergeTree PARTITION BY week ORDER BY id;

-- Copies of images and kept sources, in parts of 1 MiB, on the shard that their build falls to.
CREATE TABLE IF NOT EXISTS opsample.files (
  build UInt64, name String, part UInt64, parts UInt64, modified Int64, pushed Int64, bytes String
) ENGINE = ReplacingMergeTree ORDER BY (build, name, part) SETTINGS index_granularity = 1;

-- Written last.
CREATE TABLE IF NOT EXISTS opsample.versions (version UInt64) ENGINE = MergeTree ORDER BY version
