"""The questions asked of PostgreSQL's catalogue. Only SIZE waits for a lock on a table."""

import sqlalchemy as sa

_USER_SCHEMA = "n.nspname <> 'information_schema' AND left(n.nspname, 3) <> 'pg_'"
_CLASSES = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"

SESSION = sa.text("""
    SELECT quote_ident(current_user),
           EXISTS (SELECT FROM pg_database
                   WHERE NOT datistemplate AND datname NOT IN (current_database(), 'postgres')),
           EXISTS (SELECT FROM pg_largeobject_metadata),
           has_table_privilege('pg_largeobject', 'SELECT')
""")

RELATIONS = sa.text(f"""
    SELECT c.oid, n.nspname AS schema, c.relname AS name, c.relkind::text AS kind,
           pg_partition_root(c.oid)::oid AS root, c.relispopulated AS populated, c.reltuples AS rows,
           (greatest(c.relpages, 1)::bigint + coalesce(toast.relpages, 0)) * 8192 AS size,
           has_schema_privilege(n.oid, 'USAGE') AS usable,
           has_table_privilege(c.oid, 'SELECT') AS readable,
           row_security_active(c.oid) AS filtered
    FROM {_CLASSES} LEFT JOIN pg_class toast ON toast.oid = c.reltoastrelid
    WHERE c.relkind IN ('r', 'p', 'm', 'f') AND {_USER_SCHEMA}
    ORDER BY 2, 3
""")

COLUMNS = sa.text(f"""
    SELECT c.oid AS relation, a.attname AS name,
           has_column_privilege(c.oid, a.attnum, 'SELECT') AS readable,
           array_position(k.conkey, a.attnum) AS key_position,
           CASE WHEN a.atttypid = 'bytea'::regtype THEN 'BYTES'
                WHEN a.atttypid = ANY ('{{int2,int4,int8}}'::regtype[]) THEN 'INTEGER'
                WHEN a.atttypid = ANY ('{{text,varchar}}'::regtype[]) THEN 'TEXT'
                WHEN a.atttypid = 'uuid'::regtype THEN 'UUID'
                ELSE 'OTHER' END AS holds
    FROM {_CLASSES}
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
    WHERE c.relkind IN ('r', 'p', 'm') AND {_USER_SCHEMA}
    ORDER BY c.oid, a.attnum
""")

FOREIGN_KEYS = sa.text(f"""
    SELECT k.conrelid, source.attname, n.nspname || '.' || c.relname, target.attname
    FROM {_CLASSES}
    JOIN pg_constraint k ON k.confrelid = c.oid AND k.contype = 'f' AND k.conparentid = 0
    CROSS JOIN unnest(k.conkey, k.confkey) AS pair(source, target)
    JOIN pg_attribute source ON source.attrelid = k.conrelid AND source.attnum = pair.source
    JOIN pg_attribute target ON target.attrelid = k.confrelid AND target.attnum = pair.target
""")

NAMES = sa.text(f"""
    SELECT c.oid, n.nspname || '.' || c.relname, 'comment', d.description,
           o.type, o.identity, a.attname
    FROM {_CLASSES} JOIN pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass
    LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = d.objsubid,
    pg_identify_object(d.classoid, d.objoid, d.objsubid) o
    WHERE {_USER_SCHEMA}
    UNION ALL
    SELECT c.oid, n.nspname || '.' || c.relname, 'view', '', NULL, c.oid::regclass::text, NULL FROM {_CLASSES}
    WHERE c.relkind = 'v' AND {_USER_SCHEMA}
    UNION ALL
    SELECT NULL, n.nspname, 'schema', '', NULL, quote_ident(n.nspname), NULL
    FROM pg_namespace n WHERE {_USER_SCHEMA}
    UNION ALL
    SELECT NULL, t.typname, 'enum label', e.enumlabel, NULL, t.oid::regtype::text, NULL
    FROM pg_enum e JOIN pg_type t ON t.oid = e.enumtypid
""")

SIZE = sa.text(f"SELECT pg_table_size(c.oid) FROM {_CLASSES} WHERE nspname = :schema AND relname = :name")

LARGE_OBJECT_PAGES = sa.text("SELECT loid, data FROM pg_largeobject ORDER BY loid, pageno")
