"""The names, comments, security labels and settings of a database's objects, and of the server's."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from afterdelete.connectors.batches import Advice, Table
from afterdelete.connectors.sql.postgres.schema import FIRST_USER_OID
from afterdelete.connectors.sql.schema_texts import (
    NEW_NAME,
    OWN_LOGIN,
    comment_removal,
    login_renaming,
    renaming,
    schema_text,
)
from afterdelete.connectors.sql_text import quoted

#: Takes the oid of the relation that an object is part of, or zero, then the object's names.
Admits = Callable[..., bool]

#: By catalogue: the column with the name, the relation that the object is part of, and which rows count.
#: Tables, their columns, views, schemas and enum types have their names searched where they are listed.
_NAMED = {
    "pg_class": (
        "relname",
        "coalesce((SELECT indrelid FROM pg_index WHERE indexrelid = x.oid), oid)",
        "relkind IN ('i', 'I', 'S', 'c')",
    ),
    "pg_constraint": ("conname", "conrelid", "contype NOT IN ('p', 'u', 'x', 't')"),
    "pg_trigger": ("tgname", "tgrelid", "NOT tgisinternal"),
    "pg_policy": ("polname", "polrelid", "true"),
    "pg_rewrite": ("rulename", "ev_class", "rulename <> '_RETURN'"),
    "pg_statistic_ext": ("stxname", "stxrelid", "true"),
    "pg_type": (
        "typname",
        "0",
        "typrelid = 0 AND typcategory <> 'A' AND oid NOT IN (SELECT enumtypid FROM pg_enum) OR typtype = 'd'",
    ),
} | {
    catalogue: (name, "0", "true")
    for catalogue, name in {
        "pg_proc": "proname",
        "pg_collation": "collname",
        "pg_conversion": "conname",
        "pg_event_trigger": "evtname",
        "pg_foreign_data_wrapper": "fdwname",
        "pg_foreign_server": "srvname",
        "pg_language": "lanname",
        "pg_opclass": "opcname",
        "pg_opfamily": "opfname",
        "pg_publication": "pubname",
        "pg_ts_config": "cfgname",
        "pg_ts_dict": "dictname",
        "pg_ts_parser": "prsname",
        "pg_ts_template": "tmplname",
    }.items()
}
_OBJECTS = " UNION ALL ".join(
    f"SELECT tableoid AS catalogue, oid, {name}::text AS name, ({owner})::oid AS owner, {counts} AS counts "
    f"FROM {catalogue} x WHERE oid >= {FIRST_USER_OID}"
    for catalogue, (name, owner, counts) in _NAMED.items()
)
#: For a query over `t.catalogue` and `t.oid`. An extension's author wrote these, and knew no customer.
NOT_OF_AN_EXTENSION = (
    "NOT EXISTS (SELECT FROM pg_depend WHERE deptype = 'e' AND classid = t.catalogue AND objid = t.oid)"
)
_MADE_BY_USERS = f"""(objoid >= {FIRST_USER_OID}
    OR classoid = ANY ('{{pg_namespace,pg_extension,pg_largeobject}}'::regclass[]))"""

_OF_THE_DATABASE = sa.text(f"""
    WITH objects AS ({_OBJECTS}), texts AS (
        SELECT catalogue, oid, 0 AS part, 'name' AS aspect, name AS text, '' AS detail FROM objects t
        WHERE counts AND {NOT_OF_AN_EXTENSION}
        UNION ALL
        SELECT * FROM (
            SELECT c.tableoid AS catalogue, c.oid, attnum, 'name', attname::text, '' FROM pg_class c
            JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
            WHERE relkind IN ('v', 'c') AND c.oid >= {FIRST_USER_OID}
        ) t WHERE {NOT_OF_AN_EXTENSION}
        UNION ALL
        SELECT classoid, objoid, objsubid, 'comment', description, '' FROM pg_description
        WHERE {_MADE_BY_USERS} AND classoid <> 'pg_class'::regclass
        UNION ALL
        SELECT classoid, objoid, objsubid, 'security label', label, provider FROM pg_seclabel
        WHERE {_MADE_BY_USERS}
    )
    SELECT t.aspect, t.text, t.detail, o.type, o.identity, coalesce(objects.owner, 0) AS owner,
           c.oid::regclass::text AS relation
    FROM texts t LEFT JOIN objects USING (catalogue, oid) LEFT JOIN pg_class c ON c.oid = objects.owner,
    pg_identify_object(t.catalogue, t.oid, t.part) o
    WHERE o.identity IS NOT NULL
      AND coalesce(c.relnamespace::regnamespace::text, o.schema, '') !~ '^pg_(toast|temp)'
""")

# A role is this database's if it owns something here, or has a grant or a setting here.
_OF_THE_SERVER = sa.text("""
    WITH here AS (SELECT oid, tableoid, dattablespace FROM pg_database WHERE datname = current_database()),
    used AS (
        SELECT refobjid AS oid FROM pg_shdepend, here
        WHERE dbid = here.oid OR (classid = here.tableoid AND objid = here.oid)
        UNION SELECT setrole FROM pg_db_role_setting, here WHERE setdatabase = here.oid
        UNION SELECT reltablespace FROM pg_class
        UNION SELECT dattablespace FROM here
    ),
    objects AS (
        SELECT 'pg_authid'::regclass::oid AS catalogue, oid, 'role' AS type, rolname AS name,
               oid IN (SELECT oid FROM used) AS is_here
        FROM pg_roles
        UNION ALL
        SELECT tableoid, oid, 'database', datname, datname = current_database() FROM pg_database
        UNION ALL
        SELECT tableoid, oid, 'tablespace', spcname, oid IN (SELECT oid FROM used) FROM pg_tablespace
        UNION ALL
        SELECT 'pg_subscription'::regclass, s.oid, 'subscription', subname, true
        FROM pg_subscription s JOIN here ON here.oid = subdbid
    ),
    texts AS (
        SELECT catalogue, oid, 'name' AS aspect, name::text AS text, '' AS detail, false AS is_local
        FROM objects WHERE left(name, 3) <> 'pg_'
        UNION ALL
        SELECT classoid, objoid, 'comment', description, '', false FROM pg_shdescription
        UNION ALL
        SELECT classoid, objoid, 'security label', label, provider, false FROM pg_shseclabel
        UNION ALL
        SELECT CASE setrole WHEN 0 THEN here.tableoid ELSE 'pg_authid'::regclass::oid END,
               CASE setrole WHEN 0 THEN here.oid ELSE setrole END,
               'setting', setting, split_part(setting, '=', 1), setdatabase <> 0
        FROM pg_db_role_setting, here, unnest(setconfig) setting WHERE setdatabase IN (0, here.oid)
    )
    SELECT aspect, text, detail, is_local, is_here, type, name, quote_ident(name) AS identity,
           type = 'role' AND name = session_user AS is_own_login, quote_ident(current_database()) AS database
    FROM texts JOIN objects USING (catalogue, oid)
    WHERE type <> 'database' OR is_here OR aspect = 'name'
""")

_KEYWORDS = {
    "composite type": "TYPE",
    "domain constraint": "CONSTRAINT",
    "foreign-data wrapper": "FOREIGN DATA WRAPPER",
    "statistics object": "STATISTICS",
    "table constraint": "CONSTRAINT",
}
#: A number in one of the server's own settings is a size or a time. An application's have a dot.
_AMOUNT = re.compile(r"\w+=-?[\d.]+ ?[a-zA-Z]{0,3}")


def keyword(kind: str) -> str:
    """As COMMENT ON spells one of `pg_identify_object`'s types."""
    return "COLUMN" if kind.endswith(" column") else _KEYWORDS.get(kind, kind.upper())


def place_of(kind: str, identity: str) -> str:
    return f"{keyword(kind).lower()} {identity}"


def texts(connection: sa.Connection, admits: Admits) -> Iterator[Table]:
    for row in connection.execute(_OF_THE_DATABASE).all():
        if admits(row.owner, place := place_of(row.type, row.identity), row.identity):
            advice = _renaming(row) if row.aspect == "name" else _removal(row, row.identity)
            yield schema_text(place, row.aspect, row.text, advice)
    for row in connection.execute(_OF_THE_SERVER).all():
        if (row.is_own_login and row.aspect == "name") or (row.detail and _AMOUNT.fullmatch(row.text)):
            continue
        name, identity = (OWN_LOGIN, OWN_LOGIN) if row.is_own_login else (row.name, row.identity)
        if not admits(0, place := place_of(row.type, name)):
            continue
        if row.aspect == "setting":
            aspect, advice = f"setting {row.detail}", _reset(row, identity)
        else:
            aspect, advice = row.aspect, _renaming(row) if row.aspect == "name" else _removal(row, identity)
        yield schema_text(place, aspect, row.text, advice, is_shared=not row.is_here)


def _renaming(row: Any) -> Advice:
    word, name = keyword(row.type), quoted(row.text)
    if row.type == "composite type column":
        step = f"ALTER TYPE {row.relation} RENAME ATTRIBUTE {name}"
    elif word == "COLUMN":
        step = f"ALTER TABLE {row.relation} RENAME COLUMN {name}"
    elif word == "CONSTRAINT":
        holder = row.relation or row.identity.rpartition(" on ")[2]
        step = f"ALTER {row.type.split()[0].upper()} {holder} RENAME CONSTRAINT {name}"
    else:
        step = f"ALTER {word} {row.identity} RENAME"
    return (login_renaming if word == "ROLE" else renaming)(word.lower(), f"{step} TO {NEW_NAME};")


def _removal(row: Any, identity: str) -> Advice:
    if row.type == "domain constraint":
        identity = " ON DOMAIN ".join(identity.rsplit(" on ", 1))
    ending = f"ON {keyword(row.type)} {identity} IS NULL;"
    if row.aspect == "comment":
        return comment_removal(f"COMMENT {ending}")
    return replace(
        comment_removal(f"SECURITY LABEL FOR {quoted(row.detail)} {ending}"),
        what="A security label.",
        remedy="Remove the label, or write it again without the person.",
        warning="The access rule or the masking that the label stands for ends with it.",
    )


def _reset(row: Any, identity: str) -> Advice:
    if row.type == "role":
        holder = f"ROLE {identity}" + (f" IN DATABASE {row.database}" if row.is_local else "")
    else:
        holder = f"DATABASE {identity}" if row.is_local else "ROLE ALL"
    return Advice(
        "A setting that new sessions start with.",
        "Reset it, or set it again without the person.",
        (f"ALTER {holder} RESET {quoted(row.detail)};",),
    )
