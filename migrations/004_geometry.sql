-- Reasons for undefined values, the axes of retraining, and views of geometry. Views are replaced in
-- place with their new columns last, so that readers keep their grants, queries and own views.

ALTER TABLE metrics ADD undefined_reason text NOT NULL DEFAULT '';

CREATE OR REPLACE VIEW science.sweeps WITH (security_barrier) AS
SELECT s.id AS sweep_id, s.name, s.owner, s.schedule, s.created_at, st.ended_at, st.state,
       t.runs, t.runs_done, t.runs_failed,
       (SELECT evaluations FROM tasks WHERE sweep_id BETWEEN s.id AND s.id AND kind = 'run'
        ORDER BY sweep_id, id LIMIT 1) AS evaluations,
       ARRAY(SELECT m.name FROM task_results l JOIN metrics m USING (result_id)
             WHERE headline AND NOT personal AND task_id = (
               SELECT id FROM tasks WHERE sweep_id BETWEEN s.id AND s.id AND kind = 'run'
               ORDER BY sweep_id, id LIMIT 1)
             ORDER BY l.position, m.position) AS headlines
FROM sweeps s JOIN sweep_states st ON st.sweep_id = s.id, LATERAL (
  SELECT coalesce(sum(count), 0)::bigint AS runs,
         coalesce(sum(count) FILTER (WHERE state = 'done'), 0)::bigint AS runs_done,
         coalesce(sum(count) FILTER (WHERE state = 'failed'), 0)::bigint AS runs_failed
  FROM tallies WHERE sweep_id = s.id AND kind = 'run') t
WHERE NOT s.dry_run;

CREATE OR REPLACE VIEW typed_runs AS
SELECT s.id AS sweep_id, s.owner, s.schedule, s.created_at, t.id AS run_id, t.axes,
       t.axes ->> 'model' AS model, t.axes ->> 'method' AS method, t.axes ->> 'layers' AS layers,
       science.dose(t.axes ->> 'sigma') AS sigma, science.dose(t.axes ->> 'fraction') AS fraction,
       science.whole(t.axes ->> 'step') AS step, science.whole(t.axes ->> 'seed') AS seed,
       science.whole(t.axes ->> 'train_seed') AS train_seed,
       CASE WHEN t.state IN ('blocked', 'ready') THEN 'waiting'
            WHEN t.state = 'leased' THEN 'running' ELSE t.state END AS state,
       t.reused, t.seconds, u.undefined, t.axes ->> 'retraining' AS retraining,
       science.whole(t.axes ->> 'retrain_size') AS retrain_size, t.axes ->> 'phase' AS phase
FROM sweeps s, LATERAL (
  SELECT id, kind, state, axes, reused, seconds FROM tasks
  WHERE sweep_id BETWEEN s.id AND s.id OFFSET 0) t, LATERAL (
  SELECT count(*) > 0 AS undefined FROM task_results JOIN results r ON r.id = result_id
  WHERE task_id = t.id AND r.undefined_reason <> '') u
WHERE t.kind = 'run' AND NOT s.dry_run;

CREATE OR REPLACE VIEW science.runs WITH (security_barrier) AS SELECT * FROM typed_runs;

-- The CASEs repeat the filter, so that even the planner's estimates for a reader's predicate owe
-- nothing to personal rows.
CREATE OR REPLACE VIEW science.metrics WITH (security_barrier) AS
SELECT r.sweep_id, r.owner, r.schedule, r.created_at, r.run_id, r.axes, r.model, r.method, r.layers,
       r.sigma, r.fraction, r.step, r.seed, r.train_seed, r.undefined, m.*,
       r.retraining, r.retrain_size, r.phase
FROM typed_runs r, LATERAL (
  SELECT t.evaluations[l.position + 1] AS evaluation,
         CASE WHEN NOT personal THEN scope END AS scope,
         CASE WHEN NOT personal THEN name END AS metric,
         CASE WHEN NOT personal THEN value END AS value,
         CASE WHEN NOT personal THEN floor END AS floor,
         CASE direction WHEN 1 THEN true WHEN 2 THEN false END AS higher_is_better,
         headline, metrics.position,
         CASE WHEN NOT personal THEN nullif(undefined_reason, '') END AS undefined_reason
  FROM tasks t JOIN task_results l ON l.task_id = t.id JOIN metrics USING (result_id)
  WHERE t.id = r.run_id AND NOT personal OFFSET 0) m
WHERE r.state = 'done';

-- A floor from shuffled labels differs from seed to seed, so floors are averaged too.
CREATE OR REPLACE VIEW science.dose_response AS
SELECT sweep_id, owner, schedule, created_at, axes - 'seed' - 'train_seed' AS axes, model, method,
       layers, sigma, fraction, step, evaluation, scope, metric,
       science.nearest_double(avg(number)) AS mean,
       science.nearest_double(stddev_samp(number)) AS sd,
       count(number) AS runs,
       count(*) FILTER (WHERE number IS NULL AND defined) AS non_finite,
       count(*) FILTER (WHERE NOT defined) AS undefined,
       science.nearest_double(avg(science.exact(floor))) AS floor,
       bool_or(higher_is_better) AS higher_is_better,
       bool_or(headline) AS headline, min(position) AS position,
       min(undefined_reason) AS undefined_reason, retraining, retrain_size, phase
FROM science.metrics, LATERAL (SELECT NOT undefined AND undefined_reason IS NULL) d (defined),
     LATERAL (
  SELECT CASE WHEN defined AND abs(value) < 'Infinity' THEN science.exact(value) END
) counted (number)
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, retraining, retrain_size, phase;

CREATE OR REPLACE VIEW science.nightly AS
SELECT * FROM science.dose_response WHERE schedule IS NOT NULL;

-- An evaluation may have any name, so geometry is known by its metrics. Layers are numbered in the
-- order that the evaluation reported them.
CREATE OR REPLACE VIEW science.geometry AS
SELECT sweep_id, axes, model, method, layers, sigma, fraction, step, scope AS layer,
       row_number() OVER (PARTITION BY sweep_id, axes, evaluation ORDER BY min(position), scope) - 1
         AS depth,
       max(mean) FILTER (WHERE metric = 'capacity') AS capacity,
       max(mean) FILTER (WHERE metric = 'radius') AS radius,
       max(mean) FILTER (WHERE metric = 'dimension') AS dimension,
       max(mean) FILTER (WHERE metric = 'center_correlation') AS center_correlation,
       max(mean) FILTER (WHERE metric = 'rank') AS rank,
       max(mean) FILTER (WHERE metric = 'cka') AS cka,
       max(mean) FILTER (WHERE metric = 'rsa') AS rsa,
       max(floor) FILTER (WHERE metric = 'capacity') AS capacity_floor,
       max(floor) FILTER (WHERE metric = 'radius') AS radius_floor,
       max(floor) FILTER (WHERE metric = 'dimension') AS dimension_floor,
       max(floor) FILTER (WHERE metric = 'center_correlation') AS center_correlation_floor,
       max(floor) FILTER (WHERE metric = 'rank') AS rank_floor,
       max(runs) FILTER (WHERE metric = 'capacity') AS runs,
       max(undefined) FILTER (WHERE metric = 'capacity') AS undefined,
       (array_agg(undefined_reason ORDER BY position) FILTER (WHERE undefined_reason IS NOT NULL))[1]
         AS undefined_reason,
       evaluation, retraining, retrain_size, phase
FROM science.dose_response
WHERE metric IN ('capacity', 'radius', 'dimension', 'center_correlation', 'rank', 'cka', 'rsa')
  AND scope <> ''
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, evaluation, retraining, retrain_size, phase
HAVING bool_or(metric = 'capacity');

-- The scope is LAYER/CLASS, and only a class's name may hold a slash.
CREATE VIEW science.class_geometry AS
SELECT sweep_id, axes, model, method, layers, sigma, fraction, step, retraining, retrain_size, phase,
       evaluation, split_part(scope, '/', 1) AS layer,
       substr(scope, strpos(scope, '/') + 1) AS class,
       max(mean) FILTER (WHERE metric = 'class_capacity') AS capacity,
       max(mean) FILTER (WHERE metric = 'class_radius') AS radius,
       max(mean) FILTER (WHERE metric = 'class_dimension') AS dimension,
       max(runs) AS runs
FROM science.dose_response WHERE metric IN ('class_capacity', 'class_radius', 'class_dimension')
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, scope;
