-- Lets a role that is no superuser examine what deletes leave in this database. Run it as a superuser,
-- once in each database:
--
--     afterdelete remnants-sql | psql -v role=auditor shop
--
-- The role gets the raw pages of the tables that it may already read in full, and of their indexes.
-- It also gets the write-ahead log, which holds the changes of EVERY database on the server. To keep
-- that back, add: -v wal=off
--
-- To undo it: DROP SCHEMA afterdelete CASCADE;

\set ON_ERROR_STOP on
\if :{?wal}
\else
    \set wal on
\endif

BEGIN;
SET LOCAL search_path = pg_catalog, pg_temp;

CREATE SCHEMA IF NOT EXISTS afterdelete;
DO $$
BEGIN
    -- The schema's owner could swap the functions that these call.
    IF NOT (SELECT r.rolsuper FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner
            WHERE n.nspname = 'afterdelete') THEN
        RAISE 'the schema afterdelete must belong to a superuser';
    END IF;
END $$;
CREATE EXTENSION IF NOT EXISTS pageinspect SCHEMA afterdelete;

-- Pages ignore column grants and row-level security, so the caller must be bound by neither.
CREATE OR REPLACE FUNCTION afterdelete.check_access(relation regclass, page_count integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    heap oid := coalesce(
        (SELECT indrelid FROM pg_index WHERE indexrelid = relation),
        (SELECT oid FROM pg_class WHERE reltoastrelid = relation),
        relation);
BEGIN
    IF page_count NOT BETWEEN 0 AND 1024 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ask for at most 1024 pages';
    END IF;
    IF NOT EXISTS (
        SELECT FROM pg_class c, pg_roles r
        WHERE c.oid = heap AND r.rolname = session_user
          AND c.relkind IN ('r', 'm')
          -- Of the catalogues: comments, large objects and the two of statistics.
          AND (c.oid >= 16384 OR c.oid IN ('pg_description'::regclass, 'pg_largeobject'::regclass,
                                           'pg_statistic'::regclass, 'pg_statistic_ext_data'::regclass))
          AND has_schema_privilege(r.oid, c.relnamespace, 'USAGE')
          AND has_table_privilege(r.oid, c.oid, 'SELECT')
          AND (NOT c.relrowsecurity OR r.rolbypassrls OR r.rolsuper
               OR (pg_has_role(r.oid, c.relowner, 'USAGE') AND NOT c.relforcerowsecurity))
    ) THEN
        RAISE insufficient_privilege USING MESSAGE = 'raw pages need SELECT on the whole table';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION afterdelete.pages(relation regclass, first_page bigint, page_count integer)
RETURNS SETOF bytea LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM afterdelete.check_access(relation, page_count);
    RETURN QUERY EXECUTE format(
        'SELECT %s.get_raw_page($1, n) FROM generate_series($2, $3) n',
        (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pageinspect'))
    USING relation::text, first_page,
        least(first_page + page_count, pg_relation_size(relation) / current_setting('block_size')::int) - 1;
END $$;

-- Where in a TOAST table's pages the live chunks are. It takes no other table, because planning a query
-- on one can run its owner's code.
CREATE OR REPLACE FUNCTION afterdelete.visible_chunks(relation regclass, first_page bigint, page_count integer)
RETURNS bytea LANGUAGE plpgsql STRICT SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    positions bytea;
BEGIN
    PERFORM afterdelete.check_access(relation, page_count);
    IF (SELECT relkind FROM pg_class WHERE oid = relation) <> 't' THEN
        RAISE insufficient_privilege USING MESSAGE = 'this is for TOAST tables only';
    END IF;
    EXECUTE format(
        'SELECT string_agg(tidsend(ctid), %L) FROM ONLY %s WHERE ctid >= %L AND ctid < %L',
        '', relation, format('(%s,0)', first_page), format('(%s,0)', first_page + page_count))
    INTO positions;
    RETURN positions;
END $$;

CREATE OR REPLACE FUNCTION afterdelete.wal_files() RETURNS TABLE (name text, size bigint)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT name, size FROM pg_ls_waldir()
$$;

CREATE OR REPLACE FUNCTION afterdelete.wal(name text, start bigint, size integer) RETURNS bytea
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF name !~ '^[0-9A-F]{24}([.]partial)?$' OR size NOT BETWEEN 0 AND 16777216 THEN
        RAISE insufficient_privilege USING MESSAGE = 'only the write-ahead log can be read, 16 MB at a time';
    END IF;
    RETURN pg_read_binary_file('pg_wal/' || name, start, size);
END $$;

REVOKE ALL ON FUNCTION afterdelete.check_access, afterdelete.pages, afterdelete.visible_chunks,
    afterdelete.wal_files, afterdelete.wal FROM PUBLIC;
GRANT USAGE ON SCHEMA afterdelete TO :"role";
GRANT EXECUTE ON FUNCTION afterdelete.pages, afterdelete.visible_chunks TO :"role";
\if :wal
    GRANT EXECUTE ON FUNCTION afterdelete.wal_files, afterdelete.wal TO :"role";
\else
    REVOKE ALL ON FUNCTION afterdelete.wal_files, afterdelete.wal FROM :"role";
\endif
COMMIT;
