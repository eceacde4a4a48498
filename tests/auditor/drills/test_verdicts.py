import itertools
import json
import re
import shutil
import threading
import uuid

import phonenumbers
import pytest

from afterdelete.auditor import InputError, drill
from afterdelete.auditor.drills import people, stages
from afterdelete.reports import wording
from afterdelete.reports.model import series_of

from support.people import found, gaps
from support.reports import messages
from support.snapshots import execute
from support.stores import chroma_client, files_store, remember, sqlite_store
from support.tiny_app import App

pytestmark = pytest.mark.slow


def run_drill(app, stores=None, config=None, **options):
    steps = {"plant": app.plant, "erase": app.erase}
    return drill({"stores": {"app": app.store, **(stores or {})}, **(config or {})}, **steps | options)


def both(first, second):
    """One step after the other, with the first one's result."""
    return lambda person: (first(person), second(person))[0]


def test_a_correct_routine_passes_and_the_report_has_before_and_after_and_nobodys_identifier(app, tmp_path):
    report = run_drill(app, out=tmp_path / "out")
    (store,) = report.drill.stores
    assert (report.verdict, report.findings, [request.id for request in report.requests]) == (
        "pass",
        [],
        ["subject"],
    )
    assert (store.subject_before, store.subject_after, store.bystander_before, store.bystander_after) == (
        4,
        0,
        4,
        4,
    )
    bystander, subject = app.planted
    assert app.erased == [subject | {"id": 2, "invented_id": subject["id"]}]
    written = "".join(path.read_text() for path in (tmp_path / "out").iterdir())
    assert not [value for person in (subject, bystander) for value in person.values() if value in written]


def test_the_people_are_new_each_time_with_accents_and_chinese_and_a_number_for_fiction():
    invented = [people.invent("").invented for _ in range(300)]
    assert [len({person[key] for person in invented}) for key in ("email", "name")] == [300, 300]
    for person in invented:
        assert re.fullmatch("[A-Za-z]+[éèë][a-z]+ [\u4e00-\u9fff]{5}", person["name"])
        assert re.fullmatch(r"\+1\d{3}55501\d\d", person["phone"])
        assert phonenumbers.is_valid_number(phonenumbers.parse(person["phone"]))


def test_a_phone_number_that_the_store_holds_already_is_not_used(app, monkeypatch):
    numbers = (f"+1202555010{n % 10}" for n in itertools.count())

    def invent(role):
        return people.Person(role, people.invent(role).invented | {"phone": next(numbers)})

    monkeypatch.setattr(stages, "invent", invent)
    app.sql("insert into users(phone) values ('(202) 555-0100'), ('202-555-0101')")
    assert (run_drill(app).verdict, app.planted[1]["phone"]) == ("pass", "+12025550102")


def test_a_plant_that_stores_nothing_is_incomplete(app):
    report = run_drill(app, plant=lambda person: None)
    assert (report.exit_code, gaps(report)) == (3, {("(whole store)", "not_seen")})


def test_each_layer_must_be_reached_unless_the_config_expects_fewer(app, tmp_path):
    logs = {"logs": files_store(tmp_path, {"a": "plain"})}
    assert run_drill(app, logs).layers == {"database": "pass", "files": "incomplete"}
    assert run_drill(app, logs, {"drill": {"layers": ["database"]}}).verdict == "pass"
    assert run_drill(app, logs, erase=lambda person: None).verdict == "fail"
    with pytest.raises(InputError, match="Did you mean 'database'"):
        run_drill(app, logs, {"drill": {"layers": ["databases"]}})


def test_a_plant_that_stores_only_the_subject_cannot_show_that_others_are_spared(app):
    calls = itertools.count()
    report = run_drill(app, plant=lambda person: (next(calls) and app.plant(person)) or None)
    assert (report.verdict, report.gaps[0].detail.endswith("held the bystander.")) == ("incomplete", True)


@pytest.mark.parametrize(
    "statement", ["delete from users", "drop table users", "update users set phone = null"]
)
def test_taking_the_bystanders_data_fails(app, statement):
    report = run_drill(app, erase=both(app.erase, lambda person: app.sql(statement)))
    assert (report.exit_code, report.layers, report.findings) == (1, {"database": "fail"}, [])
    assert "users › phone" in {loss.location for loss in report.drill.losses}


@pytest.mark.parametrize(("removed", "verdict"), [("dump-*", "pass"), ("*", "fail")])
def test_backups_may_be_replaced_by_one_but_the_bystanders_own_files_must_stay(
    app, tmp_path, removed, verdict
):
    store, numbers = files_store(tmp_path, {}, layer="backup"), itertools.count()

    def back_up(_):
        files_store(tmp_path, {f"dump-{next(numbers)}": json.dumps(app.sql("select email from users"))})

    def plant_files(person):
        files_store(tmp_path, {f"{person['email']}.txt": person["email"]})
        back_up(back_up(person))

    def erase_files(person):
        for file in {*tmp_path.glob(f"files/{removed}"), tmp_path / f"files/{person['email']}.txt"}:
            file.unlink()
        back_up(person)

    report = run_drill(
        app, {"dumps": store}, plant=both(app.plant, plant_files), erase=both(app.erase, erase_files)
    )
    assert (report.verdict, report.findings) == (verdict, [])
    assert not [loss for loss in report.drill.losses if loss.location.startswith("dump")]


def test_the_id_that_the_application_assigned_finds_an_orphan_and_a_shared_one_accuses_nobody(app):
    app.sql("create table orders(user_id, tenant_id, thread_id)")

    def plant(person):
        printed = app.plant(person) | {
            "tenant_id": "tenant-example",
            "thread_id": "t-" + person["email"][6:16][::-1],
        }
        app.sql("insert into orders values (?, ?, ?)", *printed.values())
        return printed

    report = run_drill(app, plant=plant)
    assert (found(report), report.drill.further_kinds) == ({"orders › user_id", "orders › thread_id"}, ["id"])
    assert app.erased[0]["tenant_id"] == "tenant-example"


def test_half_a_name_in_a_row_that_seems_someone_elses_is_still_the_subject(app):
    app.sql("create table notes(user_id, body)")

    def note(person):
        app.sql("insert into notes values (999, ?)", "dear" + person["name"].split()[0])

    assert found(run_drill(app, plant=both(app.plant, note))) == {"notes › body"}


@pytest.mark.parametrize(("settle", "verdict"), [(0, "fail"), (120, "pass")])
def test_a_deletion_in_the_background_is_waited_for(app, monkeypatch, settle, verdict):
    pending, readings, read = [], [], stages.DrillRun._read

    def read_then_work(*arguments):
        readings.append(evidence := read(*arguments))
        while pending:
            app.erase(pending.pop())
        return evidence

    monkeypatch.setattr(stages.DrillRun, "_read", read_then_work)
    assert run_drill(app, erase=pending.append, settle=settle).verdict == verdict
    assert len(readings) == 3 + bool(settle)


def test_a_deletion_that_never_comes_fails_when_the_time_is_up(app):
    report = run_drill(app, erase=lambda person: None, settle=1)
    assert (report.verdict, report.drill.waited_seconds >= 1) == ("fail", True)


def test_an_engines_write_log_is_reported_and_fails_only_on_demand(tmp_path):
    memories = remember(chroma_client(tmp_path), "memories", ["plain"])

    async def plant(person):
        memories.add(ids=[person["id"]], documents=[person["email"]], embeddings=[[1.0, 2.0]])

    def outcome(keys=None, **options):
        config = {"stores": {"s": {"kind": "chroma", "path": str(tmp_path), **(keys or {})}}}
        report = drill(config, plant=plant, erase=lambda person: memories.delete([person["id"]]), **options)
        assert ("A real audit would fail on them" in wording.headline(report)) == (report.verdict == "pass")
        assert "Schedule a purge for" in messages(report)[0]
        return report.verdict, {(f.status, f.depth) for f in report.findings}

    assert outcome() == ("pass", {("tolerated", "history"), ("tolerated", "remnant")})
    enforced = "fail", {("fail", "history"), ("tolerated", "remnant")}
    assert outcome(depth="history") == outcome({"depth": "history"}) == enforced


def test_a_depth_that_is_enforced_and_out_of_reach_is_a_gap(app, postgres):
    hosted = postgres.reader(postgres.database("create table t(c text)"))
    assert gaps(run_drill(app, {"hosted": hosted}, depth="remnant")) == {("(whole store)", "depth")}


def test_a_baseline_lets_a_known_leftover_through_in_later_drills_and_never_a_loss(app, tmp_path):
    def sloppy(person):
        app.sql("update users set email = null, name = null where id = ?", person["id"])

    run_drill(app, erase=sloppy, out=tmp_path / "first")
    known = {"baseline": shutil.copy(tmp_path / "first/report.json", tmp_path)}
    report = run_drill(app, erase=sloppy, **known)
    assert (report.verdict, report.exit_code) == ("fail", 0)
    assert run_drill(app, erase=lambda person: None, **known).exit_code == 1
    assert run_drill(app, erase=lambda person: app.sql("delete from users"), **known).exit_code == 1


def test_a_drill_runs_outside_the_main_thread(app):
    reports = []
    thread = threading.Thread(target=lambda: reports.append(run_drill(app)))
    thread.start()
    thread.join()
    assert reports[0].verdict == "pass"


def test_a_short_id_counts_under_a_persons_key_and_not_under_an_orders():
    person = people.Person(
        "", {}, assigned={"userId": 7, "order_id": 8, "thread_ids": ["abcdefgh"], "paid": 123456789}
    )
    assert [identifier.value for identifier in person.further_identifiers()] == ["7", "abcdefgh"]


def test_a_routine_that_takes_the_first_row_fails(app):
    report = run_drill(app, erase=lambda person: app.erase({"id": app.sql("select id from users")[0][0]}))
    assert (bool(report.findings), bool(report.drill.losses)) == (True, True)


def test_rewritten_backups_do_not_make_up_for_deleted_exports(app, bucket):
    def back_up(_):
        for key in ("users", "newsletter"):
            for old in bucket.client.list_object_versions(Bucket=bucket.name, Prefix=key).get("Versions", []):
                bucket.client.delete_object(Bucket=bucket.name, Key=key, VersionId=old["VersionId"])
            bucket.put(key, json.dumps(app.sql("select email from users")))

    def export(person):
        exports.append((key := f"exports/{uuid.uuid4()}", bucket.put(key, person["email"])))

    def delete_exports(_):
        for key, version in exports:
            bucket.client.delete_object(Bucket=bucket.name, Key=key, VersionId=version)

    exports = []
    steps = {
        "plant": both(both(app.plant, export), back_up),
        "erase": both(both(app.erase, delete_exports), back_up),
    }
    assert [loss.location[:8] for loss in run_drill(app, {"s3": bucket.store()}, **steps).drill.losses] == [
        "exports/"
    ]


def test_the_settle_time_also_waits_for_a_second_store_of_a_layer(app, tmp_path, monkeypatch):
    index, read, reads = App(tmp_path / "index.db"), stages.DrillRun._read, itertools.count()

    def index_then_read(*arguments):
        for person in app.planted if next(reads) == 2 else ():
            index.plant(person)
        return read(*arguments)

    monkeypatch.setattr(stages.DrillRun, "_read", index_then_read)
    report = run_drill(app, {"index": index.store}, settle=0.1)
    assert (report.verdict, report.drill.unplaced_id) == ("fail", ["index"])


def test_the_bystander_may_leave_a_table_that_is_declared_transient(app):
    app.sql("create table outbox(recipient)")
    steps = {
        "plant": both(app.plant, lambda person: app.sql("insert into outbox values (?)", person["email"])),
        "erase": both(app.erase, lambda person: app.sql("delete from outbox")),
    }
    assert [
        run_drill(app, config={"drill": {"transient": names}}, **steps).verdict for names in ([], ["outbox"])
    ] == ["fail", "pass"]


def test_a_function_may_return_just_the_id_and_two_people_may_not_share_one(app):
    assert run_drill(app, plant=lambda person: app.plant(person)["id"]).verdict == "pass"
    report = run_drill(
        app, plant=lambda person: (own := app.plant(person)) | {"account": {"id": own["id"] + 1}}
    )
    assert (report.verdict, "one id stands for both" in report.drill.stopped) == ("incomplete", True)


@pytest.mark.parametrize(
    "names",
    [("app.log.‹id› (version 3a)", "app.log.1"), (f"logs/{uuid.UUID(int=10**30)}.json", "logs/‹hash›.json")],
)
def test_numbered_files_are_one_place_from_drill_to_drill(names):
    assert series_of(names[0]) == series_of(names[1]) != series_of("other/" + names[1])


def test_the_drill_finds_what_stays_under_an_id_that_the_application_gave(tmp_path):
    store = sqlite_store(
        tmp_path / "a.db", "create table users(email, stripe_customer); create table events(body)"
    )

    def plant(person):
        customer = f"cus_{uuid.uuid4().hex[:14]}a1b2"
        execute(store, f"insert into users values ('{person['email']}', '{customer}')")
        execute(store, f"insert into events values ('paid by {customer}')")

    def erase(person):
        execute(store, f"delete from users where email = '{person['email']}'")

    report = drill({"stores": {"app": store}}, plant=plant, erase=erase)
    assert [(f.location, f.kind, f.count, f.status) for f in report.findings] == [
        ("events › body", "id", 1, "fail")
    ]
