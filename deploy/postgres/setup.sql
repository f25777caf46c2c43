-- Makes the database `erode`, its owner `erode` for coordinators, and `erode_reader`, which can read
-- only the views. Run it with psql 15 or later, as a superuser; running it again is harmless.
--
-- ERODE_DATABASE_PASSWORD and ERODE_READER_PASSWORD in the environment set the roles' passwords. A
-- role that is given none keeps what it had.
\set ON_ERROR_STOP on
\set QUIET on
SET client_min_messages = warning;
-- A statement below holds a password, so none may be logged.
SET log_statement = none;
SET log_min_duration_statement = -1;
SET log_min_error_statement = panic;

\set erode_password ''
\set reader_password ''
\getenv erode_password ERODE_DATABASE_PASSWORD
\getenv reader_password ERODE_READER_PASSWORD

SELECT format('CREATE ROLE %I LOGIN', name) FROM unnest('{erode, erode_reader}'::text[]) AS name
WHERE to_regrole(name) IS NULL \gexec

SELECT format('ALTER ROLE %I PASSWORD %L', name, password)
FROM (VALUES ('erode', :'erode_password'), ('erode_reader', :'reader_password')) AS given (name, password)
WHERE password <> '' \gexec

SELECT 'CREATE DATABASE erode OWNER erode ENCODING UTF8 TEMPLATE template0'
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'erode') \gexec

REVOKE ALL ON DATABASE erode FROM PUBLIC;
GRANT ALL ON DATABASE erode TO erode;
GRANT CONNECT ON DATABASE erode TO erode_reader;

-- Dashboards must not crowd out the queue.
ALTER ROLE erode_reader CONNECTION LIMIT 10;
ALTER ROLE erode_reader SET statement_timeout = '60s';
ALTER ROLE erode_reader SET idle_in_transaction_session_timeout = '60s';
ALTER ROLE erode_reader SET jit = off;
ALTER ROLE erode_reader SET search_path = science;

\connect erode
SET client_min_messages = warning;

REVOKE ALL ON SCHEMA public FROM PUBLIC;
GRANT ALL ON SCHEMA public TO erode;

-- Otherwise the reader could store large objects, or take the lock that migrations wait for.
SELECT format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', oid::regprocedure),
       format('GRANT ALL ON FUNCTION %s TO erode', oid::regprocedure)
FROM pg_proc WHERE proname ~ '^(lo_creat|lo_from_bytea|pg_(try_)?advisory)' \gexec

CREATE SCHEMA IF NOT EXISTS science AUTHORIZATION erode;
GRANT USAGE ON SCHEMA science TO erode_reader;
GRANT SELECT ON ALL TABLES IN SCHEMA science TO erode_reader;
ALTER DEFAULT PRIVILEGES FOR ROLE erode IN SCHEMA science GRANT SELECT ON TABLES TO erode_reader;
