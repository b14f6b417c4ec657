-- Part of format 2. A session gets this table once its processes far outnumber its applications.

-- `totals` without the processes, for a flat report whose time doesn't grow with their number. It
-- covers the same slices. A process with no known executable counts under its name, up to a slash.
CREATE TABLE application_totals (
  event_id       INTEGER NOT NULL REFERENCES events,
  application_id INTEGER NOT NULL,  -- an image, or 0
  process_name   TEXT NOT NULL,     -- '' unless application_id is 0
  idle           INTEGER NOT NULL,
  frame_id       INTEGER NOT NULL REFERENCES frames,
  samples        INTEGER NOT NULL,
  weight         INTEGER NOT NULL,
  PRIMARY KEY (event_id, application_id, process_name, idle, frame_id)
) WITHOUT ROWID;
