import hashlib
import json
from dataclasses import replace

import pytest

from afterdelete.auditor import InputError, Request
from afterdelete.reports import wording

from support.people import EMAIL, NAME, PHONE, SUBJECT, audit, day, found, leaked
from support.stores import chroma_client, files_store, remember, sqlite_store
from support.writers import TEXT_WRITERS

GROUND = {"store": "s", "basis": "17(3)(b)", "approver": "Head of Finance", "until": day(10)}
INVOICES = GROUND | {"table": "invoices", "columns": ["billed_to"]}


def shop(folder, billed_to=NAME, note=""):
    return sqlite_store(
        folder / "shop.db",
        "create table invoices(id integer primary key, billed_to, note); create table leads(billed_to)",
        ("insert into invoices values (1, ?, ?)", [(billed_to, note)]),
    )


def under(store, *exemptions, requests=SUBJECT, **options):
    return audit(store, requests, {"exemptions": exemptions}, **options)


def test_a_match_in_an_exempt_column_is_retained_and_never_called_erased(tmp_path):
    report = under(store := shop(tmp_path), INVOICES)
    (finding,) = report.findings
    assert (report.verdict, finding.status, finding.exemption.until) == ("pass", "retained", day(10))
    assert finding.exemption.basis == "GDPR Art. 17(3)(b): a legal obligation or a public task"
    assert wording.headline(report).startswith("Some data is kept under an exemption")
    assert (under(store).verdict, under(store, INVOICES, strict=True).verdict) == ("fail", "fail")


@pytest.mark.parametrize(
    "writer", ["CSV under a title", "JSON lines", "JSON, indented", "XML", "YAML", "HTML"]
)
def test_an_exemption_covers_its_column_in_an_export_and_no_other(tmp_path, writer):
    rows = [{"id": 1, "billed_to": NAME, "email": "a"}, {"id": 2, "billed_to": "b", "email": EMAIL}]
    text = TEXT_WRITERS[writer](rows)
    report = under(files_store(tmp_path, {"invoices.txt": text, "leads.txt": text}), INVOICES)
    assert {(f.location, f.kind) for f in report.findings if f.status != "fail"} == {("invoices.txt", "name")}
    assert len(report.findings) == 4


def test_an_exemption_does_not_reach_a_member_of_the_same_name_further_in(tmp_path):
    text = json.dumps({"id": 1, "notes": [{"billed_to": NAME}]})
    assert under(files_store(tmp_path, {"invoices.json": text}), INVOICES).verdict == "fail"


def test_the_next_column_fails(tmp_path):
    report = under(shop(tmp_path, note=EMAIL), INVOICES)
    assert (found(report), found(report, "retained")) == ({"invoices › note"}, {"invoices › billed_to"})


@pytest.mark.parametrize(
    "change", [{"table": "leads"}, {"columns": "note"}, {"form": "email"}, {"requests": ["R2"]}]
)
def test_an_exemption_of_something_else_does_not_hold(tmp_path, change):
    assert found(under(shop(tmp_path), INVOICES | change)) == {"invoices › billed_to"}


def test_an_exemption_of_another_store_does_not_hold(tmp_path):
    store = shop(tmp_path)
    report = audit(store, config={"stores": {"s": store, "copy": store}, "exemptions": [INVOICES]})
    assert {(f.store, f.status) for f in report.findings} == {("s", "retained"), ("copy", "fail")}


def test_it_holds_on_its_last_day_and_fails_on_the_next(tmp_path, travel):
    store = shop(tmp_path)
    travel(10)
    assert under(store, INVOICES).verdict == "pass"
    travel(11)
    (finding,) = under(store, INVOICES).findings
    assert (finding.status, finding.refusals) == ("fail", ["exemption_ended"])
    assert under(store, INVOICES, INVOICES | {"until": day(20)}).verdict == "pass"


def test_a_missed_review_is_shown_and_does_not_fail(tmp_path):
    entry = {key: value for key, value in INVOICES.items() if key != "until"} | {"review": day(-1)}
    report = under(shop(tmp_path), entry)
    assert report.verdict == "pass"
    assert "review overdue since" in wording.term_of(report.findings[0].exemption, day(0))
    assert "review due on" in wording.term_of(report.findings[0].exemption, day(-1))


def test_a_hold_covers_only_its_request(tmp_path):
    hold = GROUND | {"table": "*", "columns": ["*"], "requests": "R1", "basis": "Art. 18"}
    other = Request(request_id="R2", email="other@example.org")
    report = under(shop(tmp_path, note="other@example.org"), hold, requests=[SUBJECT, other])
    assert [request.verdict for request in report.requests] == ["pass", "fail"]
    assert report.findings[1].exemption.basis == "GDPR Art. 18: processing is restricted"


def test_a_name_over_two_columns_needs_both_exempt(tmp_path):
    rows = ("insert into invoices values (?, ?)", [NAME.split()])
    store = sqlite_store(tmp_path / "a.db", "create table invoices(first_name, last_name)", rows)
    first, last = (INVOICES | {"columns": [name]} for name in ("first_name", "last_name"))
    assert [under(store, *entries).verdict for entries in ([first], [last], [first, last])] == [
        "fail",
        "fail",
        "pass",
    ]


@pytest.mark.parametrize("value", [EMAIL, PHONE])
def test_a_suppression_list_may_keep_a_hash_and_not_the_address(tmp_path, value):
    rows = [(hashlib.sha256(value.encode()).hexdigest(),)]
    store = sqlite_store(tmp_path / "a.db", "create table stop(who)", ("insert into stop values (?)", rows))
    entry = GROUND | {"table": "stop", "columns": ["who"], "form": "hash", "basis": "Honouring an opt-out"}
    assert (under(store).verdict, found(under(store, entry), "retained")) == ("fail", {"stop › who"})
    sqlite_store(tmp_path / "a.db", "select 1", ("insert into stop values (?)", [(value,)]))
    (finding,) = under(store, entry).findings
    assert (finding.status, finding.count, finding.row_keys, finding.more_excused) == ("fail", 1, ["2"], 1)


def test_a_path_is_exempt_and_its_neighbour_is_not(tmp_path):
    store = files_store(tmp_path, {f"tax/{EMAIL}.txt": NAME, "taxi/a.txt": NAME})
    report = under(store, GROUND | {"path": "tax/"})
    assert (found(report), len(found(report, "retained"))) == ({"taxi/a.txt"}, 2)
    assert under(store, GROUND | {"table": "*", "columns": "*"}).findings[0].status == "fail"


def test_tables_go_by_their_short_names_and_collections_count_as_tables(tmp_path, postgres):
    database = postgres.database("create table invoices as select 'Bo Example' billed_to")
    request = replace(SUBJECT, name="Bo Example")
    assert found(under(postgres.store(database), INVOICES, requests=request), "retained") == {
        "public.invoices › billed_to"
    }
    remember(chroma_client(tmp_path), "invoices", [EMAIL], metadatas=[{"billed_to": NAME}])
    report = under({"kind": "chroma", "path": str(tmp_path)}, INVOICES)
    assert (found(report), found(report, "retained")) == ({"invoices › document"}, {"invoices › billed_to"})


def test_the_configs_own_words_are_masked_but_for_staff_addresses(tmp_path):
    entry = INVOICES | {
        "description": f"Dispute with {NAME}",
        "basis": f"Letter from {EMAIL}",
        "approver": "cfo@shop.example",
    }
    report = under(shop(tmp_path), entry)
    assert (leaked(report.model_dump_json()), report.findings[0].exemption.approver) == (
        [],
        "cfo@shop.example",
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"until": None}, "give the day on which it ends"),
        ({"until": 2033}, r"\].until: write a date"),
        ({"columns": None}, "list the `columns`"),
        ({"path": "a"}, "either `table` and `columns`, or `path`"),
        ({"approver": None}, r"\].approver: this key is missing"),
        ({"basis": " "}, "must not be empty"),
        ({"store": "z"}, "no such store"),
        ({"requests": []}, "name at least one"),
        ({"column": "a"}, "Did you mean 'columns'"),
    ],
)
def test_an_unbounded_or_misspelt_exemption_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        under(shop(tmp_path), {key: value for key, value in (INVOICES | change).items() if value is not None})
