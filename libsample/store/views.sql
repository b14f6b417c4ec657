-- The views keep their columns in every later format.

-- Runs may have sampled one event with different scopes. Those are told apart by :u and :k.
CREATE VIEW event_names AS
  SELECT id, CASE WHEN scope != 3 AND name = bare AND min(scope) OVER same != max(scope) OVER same
                  THEN name || CASE scope WHEN 1 THEN ':u' ELSE ':k' END ELSE name END AS name
  FROM (SELECT id, name, 2 * kernel + user AS scope,
               CASE WHEN name GLOB '*:[uk]' THEN substr(name, 1, length(name) - 2) ELSE name END AS bare
        FROM events)
  WINDOW same AS (PARTITION BY bare);

-- The whole session with no time axis: the totals, and the counts that they lack.
CREATE VIEW flat_counts AS
  SELECT event_id, process_id, frame_id, samples, weight FROM totals
  UNION ALL
  SELECT c.event_id, t.process_id, c.frame_id, c.samples, c.weight
  FROM counts c JOIN threads t ON t.id = c.thread_id
  WHERE c.slice_id > (SELECT slice_id FROM rollup);

CREATE VIEW by_image AS
  SELECT e.name AS event, i.path AS image, sum(c.samples) AS samples, sum(c.weight) AS weight
  FROM flat_counts c
  JOIN event_names e ON e.id = c.event_id
  JOIN processes p ON p.id = c.process_id
  JOIN frames f ON f.id = c.frame_id
  JOIN images i ON i.id = f.image_id
  WHERE NOT p.idle
  GROUP BY e.name, i.path;

CREATE VIEW by_process AS
  SELECT e.name AS event, p.pid, p.name, i.path AS application,
         sum(c.samples) AS samples, sum(c.weight) AS weight
  FROM flat_counts c
  JOIN event_names e ON e.id = c.event_id
  JOIN processes p ON p.id = c.process_id
  LEFT JOIN images i ON i.id = p.application_id
  WHERE NOT p.idle
  GROUP BY e.name, p.id;

CREATE VIEW lost AS
  SELECT e.name AS event, l.cause, sum(l.samples) AS samples, sum(l.duration_ns) AS duration_ns,
         sum(l.incidents) AS incidents
  FROM losses l JOIN event_names e ON e.id = l.event_id
  GROUP BY e.name, l.cause;

CREATE VIEW samples AS
  SELECT s.started_ns, s.ended_ns, e.name AS event, p.pid, t.tid, p.name AS process,
         t.name AS thread, t.cgroup, c.cpu, p.idle, i.path AS image, f.offset, c.stack_id,
         c.samples, c.weight, c.state
  FROM counts c
  JOIN slices s ON s.id = c.slice_id
  JOIN event_names e ON e.id = c.event_id
  JOIN threads t ON t.id = c.thread_id
  JOIN processes p ON p.id = t.process_id
  JOIN frames f ON f.id = c.frame_id
  JOIN images i ON i.id = f.image_id;
