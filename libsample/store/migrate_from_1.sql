-- Turns format 1 into format 2. It runs in one transaction, with views.sql after it. No row is
-- rewritten but those of `events`, so it takes no longer for a large session than for a small one,
-- apart from indexing the losses.

ALTER TABLE events ADD COLUMN kind TEXT NOT NULL DEFAULT 'samples';
UPDATE events SET kind = 'waits' WHERE name = 'off-cpu';
ALTER TABLE images ADD COLUMN checksum INTEGER;
ALTER TABLE processes ADD COLUMN parent_pid INTEGER;
ALTER TABLE processes ADD COLUMN command TEXT;
ALTER TABLE rollup ADD COLUMN saved_as TEXT;
CREATE INDEX losses_by_slice ON losses (slice_id);

DROP VIEW flat_counts;
DROP VIEW by_image;
DROP VIEW by_process;
DROP VIEW lost;
DROP VIEW samples;
