-- A time as the coordinator reads it.
CREATE FUNCTION micros(timestamptz) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN (extract(epoch FROM $1) * 1000000)::bigint;

-- Users and tokens

CREATE TABLE users (
  name          text PRIMARY KEY,
  data_roots    text[] NOT NULL DEFAULT '{}',
  share         double precision NOT NULL DEFAULT 1,
  usage_seconds double precision NOT NULL DEFAULT 0  -- of workers' time, fading
);
-- Whoever can open a coordinator's private socket.
INSERT INTO users (name, data_roots) VALUES ('local', '{/}');
INSERT INTO users (name) SELECT DISTINCT owner FROM sweeps ON CONFLICT DO NOTHING;

CREATE TABLE tokens (
  id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  digest     text NOT NULL UNIQUE,  -- the secret's SHA-256
  user_name  text NOT NULL REFERENCES users,
  role       text NOT NULL CHECK (role IN ('admin', 'user', 'worker', 'viewer')),
  created_at timestamptz NOT NULL DEFAULT now(),
  revoked_at timestamptz
);

-- Each user has blobs of their own, so knowing a digest gives nothing away.
ALTER TABLE results DROP CONSTRAINT results_blob_fkey;
ALTER TABLE blobs DROP CONSTRAINT blobs_digest_key,
  ADD owner text NOT NULL DEFAULT 'local',
  ADD UNIQUE (digest, owner);
ALTER TABLE blobs ALTER owner DROP DEFAULT;
ALTER TABLE blobs RENAME created_at TO uploaded_at;  -- most recently
ALTER TABLE results ADD FOREIGN KEY (blob, owner) REFERENCES blobs (digest, owner);

ALTER TABLE metrics ADD personal boolean NOT NULL DEFAULT false;

-- Sharing the workers

ALTER TABLE sweeps
  ADD priority       integer NOT NULL DEFAULT 0,
  ADD max_workers    integer NOT NULL DEFAULT 0,  -- 0: no cap
  ADD run_limit_ms   bigint NOT NULL DEFAULT 0,   -- 0: no limit
  ADD device_kind    text NOT NULL DEFAULT '',    -- empty: any
  ADD paused         boolean NOT NULL DEFAULT false,
  ADD failure_streak integer NOT NULL DEFAULT 0;  -- tasks that failed since one was done

CREATE TABLE workers (
  id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  account         text NOT NULL,  -- the user of its token
  name            text NOT NULL,
  serves          text,           -- the only user whose tasks it takes
  sweep_id        bigint,         -- the only sweep
  results_version integer NOT NULL,
  device_kind     text NOT NULL,
  devices         text NOT NULL,
  memory_bytes    bigint NOT NULL,
  strikes         integer NOT NULL DEFAULT 0,  -- its failures in a row that others made good
  fault           text,
  started_at      timestamptz NOT NULL DEFAULT now(),
  present_until   timestamptz NOT NULL,        -- or for as long as it has a lease
  UNIQUE (account, name)
);

ALTER TABLE leases DROP worker, ADD worker_id bigint;
CREATE INDEX leases_by_sweep ON leases (sweep_id);

CREATE VIEW present_workers AS
SELECT * FROM workers
WHERE fault IS NULL AND (present_until > now() OR id IN (SELECT worker_id FROM leases));

-- These moves of a task are added:
--   failed, cancelled -> ready, blocked   its sweep is retried
--   leased -> skipped                     it plans an extension that is refused
ALTER TABLE tasks
  ADD memory_bytes bigint NOT NULL DEFAULT 0,
  ADD spec         bytea,   -- of an extension, in its plan tasks
  ADD worker_id    bigint,  -- the latest to lease it
  ADD failed_on    bigint,  -- the worker that reported the latest error
  ADD failed_at    timestamptz;
UPDATE tasks t SET waiting_for = (
  SELECT count(*) FROM prerequisites JOIN tasks p ON p.id = prerequisite_id
  WHERE task_id = t.id AND p.state <> 'done')
WHERE state IN ('failed', 'cancelled');

-- Checking these row by row would slow down queueing and recording. Each row is written by
-- a transaction that has made or locked the row that it refers to.
ALTER TABLE tasks DROP CONSTRAINT tasks_sweep_id_fkey;
ALTER TABLE task_results DROP CONSTRAINT task_results_task_id_fkey;
ALTER TABLE metrics DROP CONSTRAINT metrics_result_id_fkey;
-- Much smaller than a B-tree of long keys, so it stays in memory.
DROP INDEX results_by_key;
CREATE INDEX results_by_key ON results USING hash (key);
-- Claims step over the entries of tasks that have left the queue, until they are vacuumed.
ALTER TABLE tasks SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 50000,
                       vacuum_index_cleanup = on);

-- The ready tasks of one model in one sweep are a lane. Any worker that can take one can take all.
DROP INDEX tasks_ready, tasks_ready_by_model, tasks_blocked, tasks_by_lease;
CREATE INDEX tasks_by_lane ON tasks (sweep_id, model_key, id) WHERE state = 'ready';
CREATE INDEX tasks_by_lease ON tasks (lease_id, kind) WHERE lease_id IS NOT NULL;
CREATE INDEX tasks_preparing ON tasks (sweep_id, id) WHERE kind <> 'run';

-- The first task of each lane, found by one descent of the index for each.
CREATE RECURSIVE VIEW lanes (sweep_id, model_key, id, results_version, device_kind, memory_bytes) AS
(SELECT sweep_id, model_key, id, results_version, device_kind, memory_bytes
 FROM tasks WHERE state = 'ready' ORDER BY 1, 2, 3 LIMIT 1)
UNION ALL
SELECT next.* FROM lanes, LATERAL (
  SELECT sweep_id, model_key, id, results_version, device_kind, memory_bytes FROM tasks
  WHERE state = 'ready' AND (sweep_id, model_key) > (lanes.sweep_id, lanes.model_key)
  ORDER BY 1, 2, 3 LIMIT 1) next;

-- The numbers of a sweep's tasks are the sums of its rows here, so that nobody need count them.
-- Triggers only add rows, which makes no transaction wait for another; coordinators fold them.
CREATE TABLE tallies (
  sweep_id bigint NOT NULL,
  kind     text NOT NULL,
  state    text NOT NULL,  -- 'ready' includes leased
  reused   boolean NOT NULL,
  count    bigint NOT NULL,
  ended_at timestamptz,
  folded   boolean NOT NULL DEFAULT false
);
CREATE INDEX tallies_by_sweep ON tallies (sweep_id);
CREATE INDEX tallies_unfinished ON tallies (sweep_id) WHERE state IN ('blocked', 'ready');
CREATE INDEX tallies_unfolded ON tallies (sweep_id) WHERE NOT folded;

INSERT INTO tallies
SELECT sweep_id, kind, replace(state, 'leased', 'ready'), reused, count(*), max(ended_at), true
FROM tasks GROUP BY 1, 2, 3, 4;

CREATE FUNCTION tally_inserts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO tallies
  SELECT sweep_id, kind, state, reused, count(*), max(ended_at) FROM added GROUP BY 1, 2, 3, 4;
  RETURN NULL;
END $$;
CREATE TRIGGER tally_inserts AFTER INSERT ON tasks REFERENCING NEW TABLE AS added
  FOR EACH STATEMENT EXECUTE FUNCTION tally_inserts();

CREATE FUNCTION tally_updates() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO tallies
  SELECT sweep_id, kind, replace(state, 'leased', 'ready'), reused, sum(change), max(ended_at)
  FROM (SELECT sweep_id, kind, state, reused, 1 AS change, ended_at FROM added UNION ALL
        SELECT sweep_id, kind, state, reused, -1, NULL FROM removed) changes
  GROUP BY 1, 2, 3, 4 HAVING sum(change) <> 0;
  RETURN NULL;
END $$;
CREATE TRIGGER tally_updates AFTER UPDATE ON tasks
  REFERENCING OLD TABLE AS removed NEW TABLE AS added
  FOR EACH STATEMENT EXECUTE FUNCTION tally_updates();

-- A sweep's state follows from its tasks.
CREATE VIEW sweep_states AS
SELECT s.id AS sweep_id,
       CASE WHEN unfinished > 0 AND paused THEN 'paused'
            WHEN unfinished > 0 AND planned THEN 'running'
            WHEN unfinished > 0 THEN 'planning'
            WHEN cancelled_at IS NOT NULL THEN 'cancelled'
            WHEN failed = 0 THEN 'succeeded'
            WHEN EXISTS (SELECT FROM tasks WHERE sweep_id = s.id AND kind = 'plan'
                           AND state = 'failed' AND bad_input) THEN 'rejected'
            ELSE 'failed' END AS state,
       CASE WHEN unfinished = 0 THEN ended_at END AS ended_at
FROM sweeps s, LATERAL (
  SELECT coalesce(sum(count) FILTER (WHERE state IN ('blocked', 'ready')), 0) AS unfinished,
         coalesce(sum(count) FILTER (WHERE state = 'failed'), 0) AS failed,
         bool_or(kind <> 'plan') AS planned, max(ended_at) AS ended_at
  FROM tallies WHERE sweep_id = s.id) t;

-- Schedules

CREATE TABLE schedules (
  id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  owner       text NOT NULL REFERENCES users,
  name        text NOT NULL,
  cron        text NOT NULL,
  time_zone   text NOT NULL,
  fresh_seeds boolean NOT NULL,
  spec        bytea NOT NULL,  -- erode.v1.SweepSpec
  options     bytea NOT NULL,  -- erode.v1.SweepOptions
  paused      boolean NOT NULL DEFAULT false,
  started     bigint NOT NULL DEFAULT 0,  -- how many sweeps
  next_at     timestamptz NOT NULL,
  UNIQUE (owner, name)
);

CREATE TABLE schedule_blobs (
  schedule_id bigint NOT NULL REFERENCES schedules ON DELETE CASCADE,
  blob_id     bigint NOT NULL REFERENCES blobs,
  PRIMARY KEY (schedule_id, blob_id)
);
CREATE INDEX schedule_blobs_reversed ON schedule_blobs (blob_id);

-- The name of the schedule that started it, which outlasts the schedule.
ALTER TABLE sweeps ADD schedule text;

CREATE TABLE firings (
  id          bigint GENERATED ALWAYS AS IDENTITY,
  schedule_id bigint NOT NULL REFERENCES schedules ON DELETE CASCADE,
  nominal_at  timestamptz NOT NULL,
  skipped     boolean NOT NULL,  -- the sweep before had not ended
  sweep_id    bigint UNIQUE REFERENCES sweeps ON DELETE SET NULL,
  compared    boolean NOT NULL DEFAULT false,  -- its drift is stored
  drift       double precision,                -- the largest relative change of a headline metric
  PRIMARY KEY (schedule_id, nominal_at)
);
CREATE INDEX firings_in_order ON firings (schedule_id, id);
CREATE INDEX firings_to_compare ON firings (sweep_id) WHERE NOT compared AND sweep_id IS NOT NULL;

-- Each schedule's latest sweep, and the firings that have been skipped since.
CREATE VIEW schedule_states AS
SELECT s.id AS schedule_id, latest.sweep_id, since.*
FROM schedules s
LEFT JOIN LATERAL (SELECT id, sweep_id FROM firings WHERE schedule_id = s.id AND NOT skipped
                   ORDER BY id DESC LIMIT 1) latest ON true,
LATERAL (SELECT count(*) AS skipped, min(nominal_at) AS first_skipped_at FROM firings
         WHERE schedule_id = s.id AND id > latest.id AND skipped) since;

-- Means over seeds, beside those of the schedule's sweep before. Personal metrics are left out.
CREATE TABLE drift (
  sweep_id          bigint NOT NULL REFERENCES sweeps ON DELETE CASCADE,
  position          bigint NOT NULL,
  axes              jsonb NOT NULL,
  evaluation        text NOT NULL,
  scope             text NOT NULL,
  metric            text NOT NULL,
  headline          boolean NOT NULL,
  previous_sweep_id bigint NOT NULL,
  previous_value    double precision NOT NULL,
  value             double precision NOT NULL,
  PRIMARY KEY (sweep_id, position)
);
