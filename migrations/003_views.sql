-- Views for dashboards and analysis; docs/monitoring.md describes them. A role that can read only
-- these learns no more than a viewer's token does: no spec, error, upload, table or personal metric.
-- They run with their owner's rights, so each one that reads a table is a security barrier.

-- deploy/postgres/setup.sql makes it first, so that the reader is granted what is created here.
CREATE SCHEMA IF NOT EXISTS science;

-- Arithmetic on doubles raises an error on overflow or underflow, and so does a cast. One wild run
-- would break a dashboard, so the views compute in numeric and come back through this.
CREATE FUNCTION science.nearest_double(number numeric) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN abs(number) > 1.7976931348623157e308 THEN sign(number)::float8 * 'Infinity'
            WHEN abs(number) < 3e-324 THEN 0
            ELSE number::float8 END;

-- Through text, since the plain cast keeps only 15 digits.
CREATE FUNCTION science.exact(number float8) RETURNS numeric
LANGUAGE sql STABLE PARALLEL SAFE
RETURN number::text::numeric;

-- Axes come from workers, which any user may run. One that is not a number reads as null.
CREATE FUNCTION science.dose(axis text) RETURNS float8
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN length(axis) < 400 AND axis ~ '^-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]{1,3})?$'
            THEN science.nearest_double(axis::numeric) END;

CREATE FUNCTION science.whole(axis text) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN length(axis) < 19 AND axis ~ '^[0-9]+$' THEN axis::bigint END;

-- A name for a point or a curve, as in "gpt2, gaussian_noise, layers 0-3, sigma 0.1".
CREATE FUNCTION science.label(axes jsonb) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN concat_ws(', ', axes ->> 'model', axes ->> 'method', (
  SELECT string_agg(key || ' ' || value, ', ' ORDER BY key)
  FROM jsonb_each_text(axes - 'model' - 'method')));

-- Once one sweep is huge, the planner takes every sweep for huge, and would scan all tasks to find
-- a few. `BETWEEN s.id AND s.id` in place of `=`, and OFFSET 0, keep these views on the indexes.

CREATE VIEW science.sweeps WITH (security_barrier) AS
SELECT s.id AS sweep_id, s.name, s.owner, s.schedule, s.created_at, st.ended_at, st.state,
       t.runs, t.runs_done, t.runs_failed,
       (SELECT evaluations FROM tasks WHERE sweep_id BETWEEN s.id AND s.id AND kind = 'run'
        ORDER BY sweep_id, id LIMIT 1) AS evaluations
FROM sweeps s JOIN sweep_states st ON st.sweep_id = s.id, LATERAL (
  SELECT coalesce(sum(count), 0)::bigint AS runs,
         coalesce(sum(count) FILTER (WHERE state = 'done'), 0)::bigint AS runs_done,
         coalesce(sum(count) FILTER (WHERE state = 'failed'), 0)::bigint AS runs_failed
  FROM tallies WHERE sweep_id = s.id AND kind = 'run') t
WHERE NOT s.dry_run;

-- What `runs` and `metrics` share. It is no barrier, so that they can join it to other tables
-- freely, and so it stays out of the reader's schema.
CREATE VIEW typed_runs AS
SELECT s.id AS sweep_id, s.owner, s.schedule, s.created_at, t.id AS run_id, t.axes,
       t.axes ->> 'model' AS model, t.axes ->> 'method' AS method, t.axes ->> 'layers' AS layers,
       science.dose(t.axes ->> 'sigma') AS sigma, science.dose(t.axes ->> 'fraction') AS fraction,
       science.whole(t.axes ->> 'step') AS step, science.whole(t.axes ->> 'seed') AS seed,
       science.whole(t.axes ->> 'train_seed') AS train_seed,
       CASE WHEN t.state IN ('blocked', 'ready') THEN 'waiting'
            WHEN t.state = 'leased' THEN 'running' ELSE t.state END AS state,
       t.reused, t.seconds, u.undefined
FROM sweeps s, LATERAL (
  SELECT id, kind, state, axes, reused, seconds FROM tasks
  WHERE sweep_id BETWEEN s.id AND s.id OFFSET 0) t, LATERAL (
  SELECT count(*) > 0 AS undefined FROM task_results JOIN results r ON r.id = result_id
  WHERE task_id = t.id AND r.undefined_reason <> '') u
WHERE t.kind = 'run' AND NOT s.dry_run;

CREATE VIEW science.runs WITH (security_barrier) AS SELECT * FROM typed_runs;

-- The CASEs repeat the filter, so that even the planner's estimates for a reader's predicate owe
-- nothing to personal rows.
CREATE VIEW science.metrics WITH (security_barrier) AS
SELECT r.sweep_id, r.owner, r.schedule, r.created_at, r.run_id, r.axes, r.model, r.method, r.layers,
       r.sigma, r.fraction, r.step, r.seed, r.train_seed, r.undefined, m.*
FROM typed_runs r, LATERAL (
  SELECT t.evaluations[l.position + 1] AS evaluation,
         CASE WHEN NOT personal THEN scope END AS scope,
         CASE WHEN NOT personal THEN name END AS metric,
         CASE WHEN NOT personal THEN value END AS value,
         CASE WHEN NOT personal THEN floor END AS floor,
         CASE direction WHEN 1 THEN true WHEN 2 THEN false END AS higher_is_better,
         headline, metrics.position
  FROM tasks t JOIN task_results l ON l.task_id = t.id JOIN metrics USING (result_id)
  WHERE t.id = r.run_id AND NOT personal OFFSET 0) m
WHERE r.state = 'done';

CREATE VIEW science.dose_response AS
SELECT sweep_id, owner, schedule, created_at, axes - 'seed' - 'train_seed' AS axes, model, method,
       layers, sigma, fraction, step, evaluation, scope, metric,
       science.nearest_double(avg(number)) AS mean,
       science.nearest_double(stddev_samp(number)) AS sd,
       count(number) AS runs,
       count(*) FILTER (WHERE number IS NULL AND NOT undefined) AS non_finite,
       count(*) FILTER (WHERE undefined) AS undefined,
       max(floor) AS floor, bool_or(higher_is_better) AS higher_is_better,
       bool_or(headline) AS headline, min(position) AS position
FROM science.metrics, LATERAL (
  SELECT CASE WHEN NOT undefined AND abs(value) < 'Infinity' THEN science.exact(value) END
) counted (number)
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14;

-- Layers are numbered in the order that the evaluation reported them.
CREATE VIEW science.geometry AS
SELECT sweep_id, axes, model, method, layers, sigma, fraction, step, scope AS layer,
       row_number() OVER (PARTITION BY sweep_id, axes ORDER BY min(position), scope) - 1 AS depth,
       max(mean) FILTER (WHERE metric = 'capacity') AS capacity,
       max(mean) FILTER (WHERE metric = 'radius') AS radius,
       max(mean) FILTER (WHERE metric = 'dimension') AS dimension,
       max(mean) FILTER (WHERE metric = 'center_correlation') AS center_correlation,
       max(mean) FILTER (WHERE metric = 'rank') AS rank
FROM science.dose_response WHERE evaluation = 'geometry' AND scope <> ''
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9;

CREATE INDEX sweeps_by_schedule ON sweeps (schedule, created_at) WHERE schedule IS NOT NULL;

CREATE VIEW science.nightly AS SELECT * FROM science.dose_response WHERE schedule IS NOT NULL;

CREATE VIEW science.drift WITH (security_barrier) AS
SELECT s.id AS sweep_id, s.owner, s.schedule, s.created_at, d.axes, d.evaluation, d.scope, d.metric,
       d.headline, d.previous_sweep_id, d.previous_value, d.value,
       science.nearest_double(c.change) AS change,
       science.nearest_double(c.change / nullif(abs(science.exact(d.previous_value)), 0))
         AS relative_change
FROM sweeps s JOIN drift d ON d.sweep_id = s.id,
     LATERAL (SELECT science.exact(d.value) - science.exact(d.previous_value)) c (change);
