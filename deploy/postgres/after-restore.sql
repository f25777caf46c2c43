-- Run this after any return to an earlier state of the database, before a coordinator starts.
--
-- Workers may still hold tasks and leases that were made after the backup. If those ids were given
-- out again, a late result would be recorded for another run. So ids go on from the clock, counted
-- in steps of 10 microseconds, which outruns any queue, even one restored from the same backup.
SELECT setval(ids, greatest(nextval(ids), (extract(epoch FROM now()) * 1e5)::bigint))
FROM unnest('{public.tasks, public.leases}'::text[]) AS name, pg_get_serial_sequence(name, 'id') AS ids;

-- People type these ids, so they stay short.
SELECT setval(ids, nextval(ids) + 1000)
FROM unnest('{public.sweeps, public.tokens}'::text[]) AS name, pg_get_serial_sequence(name, 'id') AS ids;
