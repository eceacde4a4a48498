"""What every command must do on a store with tables. A store's tests subclass `Citizen`."""

import tomllib
from pathlib import Path

import pytest

from afterdelete.auditor import Request, drill
from afterdelete.connectors import registry

from support.people import EMAIL, NAME, audit, leaked
from support.remedies import Remedy, run_python
from support.rules import checked, figures, iso
from support.snapshots import KEY, SECRET, Scene, vector

THEIRS, OTHERS = 4101, 4102
BY_ID = Request(request_id="R1", id=str(THEIRS))
#: Code in Python, in SQL and in a filter.
HOSTILE = '\'); drop table notes; -- """ \\ {x}\nimport os'


class Tables:
    """What the fixture `tables` gives: an empty store, and the application's own way into it."""

    #: Its config keys, and what `--store` takes for it.
    store: dict
    address: str
    #: The field under which a scan shows a record's `id`.
    key = "id"
    has_vectors = False

    def write(self, table, records):
        """Adds records, and makes the table if need be. Each has a number as `id`, and the same fields.

        With `has_vectors`, a record may have 64 numbers as `vector`. One without gets any that are its own.
        """
        raise NotImplementedError

    def delete(self, table, record_id):
        raise NotImplementedError

    def read(self, table):
        """Its records' other fields, by `id`. A field without a value may be None or missing."""
        raise NotImplementedError


def fill(tables):
    tables.write(
        "users",
        [
            {"id": THEIRS, "email": EMAIL, "name": NAME},
            {"id": OTHERS, "email": "bo.other@example.com", "name": "Bo Other"},
        ],
    )
    tables.write(
        "notes",
        [
            {
                "id": 1,
                "user_id": THEIRS,
                "amount": 5,
                "body": f"{SECRET} {HOSTILE}",
                "created_at": iso(days=90),
            },
            {"id": 2, "user_id": OTHERS, "amount": THEIRS, "body": "a parcel", "created_at": iso(days=1)},
            {"id": 3, "user_id": OTHERS, "amount": 6, "body": f"ask {EMAIL} {HOSTILE}", "created_at": iso()},
        ],
    )


def short(location):
    """Without the database that a store may put before a table's name."""
    place, _, rest = location.partition(" › ")
    return place.replace("/", ".").rpartition(".")[2], rest


def live(report, status="fail"):
    return {(*short(f.location), f.count) for f in report.findings if (f.status, f.depth) == (status, "live")}


class Citizen:
    @pytest.fixture
    def tables(self):
        raise NotImplementedError

    @pytest.fixture
    def store(self, tables, monkeypatch):
        monkeypatch.setenv("AFTERDELETE_KEY", KEY)
        return tables.store | {"id_fields": [f"users.{tables.key}", "*.user_id"]}

    def test_init_writes_a_config_that_doctor_finds_ready(self, tables, run):
        fill(tables)
        code, said = run("init", "--store", tables.address)
        assert code == 0, said
        (written,) = tomllib.loads(Path("afterdelete.toml").read_text())["stores"].values()
        assert written["kind"] == tables.store["kind"]
        if registry.load(written["kind"]).traits.has_fields:
            proposed = {".".join(field.replace("/", ".").split(".")[-2:]) for field in written["id_fields"]}
            assert proposed == {f"users.{tables.key}", "notes.user_id"}
        more = {key: value for key, value in tables.store.items() if key not in written}
        with open("afterdelete.toml", "a") as file:
            file.writelines(f"{key} = {value!r}\n" for key, value in more.items())
        code, said = run("doctor")
        assert (code, "ready" in said, leaked(said)) == (0, True, []), said

    def test_a_short_id_fails_in_its_declared_fields_and_nowhere_else(self, tables, store):
        fill(tables)
        report = audit(store, BY_ID)
        assert (live(report), report.gaps) == ({("users", tables.key, 1), ("notes", "user_id", 1)}, [])
        assert live(report, "review") == set()

    def test_an_exemption_retains_its_column_alone(self, tables, store):
        fill(tables)
        exemption = {"store": "s", "table": "users", "columns": ["name"], "basis": "17(3)(b)"}
        report = audit(
            store, config={"exemptions": [exemption | {"approver": "Finance", "until": "2099-12-31"}]}
        )
        assert live(report, "retained") == {("users", "name", 1)}
        assert live(report) == {("users", "email", 1), ("notes", "body", 1)}

    def test_a_snapshot_finds_a_nameless_record_by_its_owner(self, tables, store, tmp_path):
        fill(tables)
        scene = Scene(tmp_path, {"s": store}, Request(request_id="R1", email=EMAIL))
        tables.delete("users", THEIRS)
        tables.delete("notes", 3)
        assert live(audit(store, scene.requests)) == set()
        report = scene.scan()
        assert {(table, count) for table, _, count in live(report)} == {("notes", 1)}
        tables.delete("notes", 1)
        assert (live(scene.scan()), scene.report.gaps) == (set(), [])

    def test_a_snapshot_finds_a_copy_of_their_text_or_vector(self, tables, store, tmp_path):
        own = {"vector": vector(1).tolist()} if tables.has_vectors else {}
        tables.write("facts", [{"id": 1, "email": EMAIL, "body": SECRET, **own}])
        scene = Scene(tmp_path, {"s": store}, Request(request_id="R1", email=EMAIL))
        tables.delete("facts", 1)
        tables.write("copies", [{"id": 7, "body": "a fact" if own else SECRET, **own}])
        kinds = {f.kind for f in scene.scan().findings if (f.status, f.depth) == ("fail", "live")}
        assert kinds == {"vector" if own else "passage"}

    def test_rules_find_an_old_record_and_an_orphan(self, tables):
        fill(tables)
        tables.write("notes", [{"id": 4, "user_id": 9, "amount": 1, "body": "whose?", "created_at": iso()}])
        rules = {
            "old": {"kind": "retention", "table": "notes", "timestamp": "created_at", "ttl": "30d"},
            "young": {"kind": "retention", "table": "notes", "timestamp": "created_at", "ttl": "1y"},
            "orphans": {"kind": "orphans", "table": "notes", "column": "user_id", "parent_table": "users"},
        }
        rules["orphans"]["parent_column"] = tables.key
        report = checked({"s": tables.store}, rules)
        verdicts = {name: verdict for name, (verdict, _) in figures(report).items()}
        assert verdicts == {"old": "fail", "young": "pass", "orphans": "fail"}
        assert [f.count for f in report.findings if f.depth == "live"] == [1, 1]

    @pytest.mark.parametrize(("erased", "verdict"), [(["users", "notes"], "pass"), (["users"], "fail")])
    def test_a_drill_tells_a_whole_erasure_from_half_of_one(self, tables, store, erased, verdict):
        def plant(person):
            own = int(person["id"])
            tables.write("users", [{"id": own, "email": person["email"], "name": person["name"]}])
            tables.write("notes", [{"id": own + 1, "user_id": own, "body": f"call {person['phone']}"}])

        def erase(person):
            for table in erased:
                tables.delete(table, int(person["id"]) + (table == "notes"))

        tables.write("users", [{"id": 1, "email": "bo.other@example.com", "name": "Bo Other"}])
        report = drill({"stores": {"s": store}}, plant=plant, erase=erase)
        assert (report.verdict, report.gaps) == (verdict, [])

    def test_a_remedy_deletes_their_records_and_redacts_a_mention(self, tables, store, run):
        fill(tables)
        users, notes = tables.read("users"), tables.read("notes")
        remedy = Remedy(run, {"s": store}, {"email": EMAIL, "name": NAME, "id": str(THEIRS)})
        (script,) = remedy.write()
        assert (tables.read("users"), tables.read("notes")) == (users, notes)
        assert "Left alone" not in run_python(script)
        assert tables.read("users") == {OTHERS: users[OTHERS]}
        assert tables.read("notes") == {2: notes[2], 3: notes[3] | {"body": f"ask (erased) {HOSTILE}"}}
        assert live(audit(store)) == set()

    def test_a_remedy_leaves_a_record_that_has_changed_since(self, tables, store, run):
        fill(tables)
        (script,) = Remedy(run, {"s": store}).write()
        tables.delete("users", THEIRS)
        tables.write("users", [{"id": THEIRS, "email": "cy.new@example.com", "name": "Cy New"}])
        assert "Left alone" in run_python(script)
        assert tables.read("users")[THEIRS]["email"] == "cy.new@example.com"
