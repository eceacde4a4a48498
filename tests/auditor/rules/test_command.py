import json
import shutil

import jsonschema
import pytest
from axe_playwright_python.sync_playwright import Axe
from junitparser import JUnitXml

from afterdelete.auditor import InputError, check

from support.people import HOSTILE, audit, write_config
from support.rules import checked, figures, gaps_of, iso
from support.servers import unique
from support.stores import chroma_client, remember, sqlite_store

RULE = {"kind": "retention", "table": "messages", "timestamp": "created_at", "ttl": "30d"}


@pytest.fixture
def store(tmp_path):
    return sqlite_store(
        tmp_path / "app.db",
        "create table messages(id integer primary key, created_at, meta); create table users(id)",
        (
            "insert into messages values (?, ?, ?)",
            [(1, iso(days=29), '{"sent_at": 1}'), (2, iso(days=3), None)],
        ),
    )


@pytest.fixture
def config(tmp_path, store):
    file = write_config(tmp_path, crm=store, other={"kind": "sql", "url": "${UNSET_FOR_THIS_TEST}"})
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in {**RULE, "store": "crm"}.items())
    file.write_text(f"{file.read_text()}[[rules]]\n{keys}")
    return file


def stored(folder):
    return json.loads((folder / "report.json").read_text())


def test_a_check_is_signed_shows_its_trend_and_can_be_rendered_again(run, config, tmp_path, travel, root):
    run("keygen")
    out = tmp_path / "afterdelete-report"
    assert run("check")[0] == 0
    travel(2)
    code, output = run("check", "--sign", "afterdelete.key")
    assert (code, "1 expired" in output, "Stores left out of this run: other." in output) == (1, True, True)
    report = stored(out)
    jsonschema.validate(report, json.loads((root / "reports/report.schema.json").read_text()))
    assert [(point["figure"], point["verdict"]) for point in report["rules"][0]["trend"]] == [(0, "pass")]
    assert run("verify", out, "--key", "afterdelete.pub")[0] == 0
    assert JUnitXml.fromfile(str(out / "report.junit.xml")).failures == 1
    assert json.loads((out / "report.sarif").read_text())["runs"][0]["results"][0]["ruleId"] == "broken-rule"
    assert run("report", out, "--out", "again")[0] == 0
    assert (tmp_path / "again/report.html").read_text() == (out / "report.html").read_text()

    assert run("check", "--baseline", "again", "--out", "known")[0] == 0
    travel(28)
    assert run("check", "--baseline", "again", "--out", "known")[0] == 1
    code, output = run("scan", "--only", "crm", "--email", "a@example.org", "--baseline", "again")
    assert (code, "must be the report of a scan" in output) == (2, True)


def test_a_check_that_writes_no_report_leaves_no_earlier_pass_and_loses_no_trend(store, tmp_path):
    out = tmp_path / "out"
    assert checked({"s": store}, {"r": RULE}, out=out).verdict == "pass"
    with pytest.raises(InputError, match="no table"):
        checked({"s": store}, {"r": RULE | {"table": "misspelt"}}, out=out)
    assert [file.name for file in out.iterdir()] == [".trend.json"]
    assert [point.figure for point in checked({"s": store}, {"r": RULE}, out=out).rules[0].trend] == [0]
    assert not (out / ".trend.json").exists()


def test_the_state_keeps_the_trend_of_rules_that_still_measure_the_same(store, tmp_path, root):
    def trend(**changes):
        report = checked({"s": store}, {"r": RULE | changes}, state=tmp_path / "state")
        return [point.figure for point in report.rules[0].trend]

    assert [trend(), trend(max_count=3), trend(ttl="1d")] == [[], [0], []]
    (tmp_path / "state/checks.json").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        trend()


def test_a_stored_check_and_its_trend_still_open(run, store, tmp_path, root):
    kept = root / "tests/auditor/rules/stored"
    assert run("report", kept / "check-1.json", "--out", "page")[0] == 0
    assert "Past the limit" in (tmp_path / "page/report.html").read_text()
    report = checked({"s": store}, {"r": RULE}, state=shutil.copytree(kept / "state-1", tmp_path / "state"))
    assert [point.figure for point in report.rules[0].trend] == [0, 1]


def test_the_page_draws_each_figure_and_runs_no_name(tmp_path, browser):
    table = f'"{HOSTILE}"'
    store = sqlite_store(
        tmp_path / "app.db",
        f"create table {table}(created_at, owner)",
        (f"insert into {table} values (?, ?)", [(iso(days=40), 1), (iso(days=1), None), (None, 2)]),
    )
    rules = {
        HOSTILE: RULE | {"table": "*"},
        "owned": {"kind": "erasability", "table": "*", "owner": "owner", "min_share": 0.5},
    }
    for _ in range(2):
        checked({"s": store}, rules, out=tmp_path / "out")
    page = browser.new_page(viewport={"width": 400, "height": 800})
    page.goto((tmp_path / "out/report.html").as_uri())
    text = " ".join(page.inner_text("body").split())
    for expected in (
        "1 of 2 rules is broken.",
        "66.67% can be erased on request",
        "At least 50%",
        "against a limit of 30 days",
        "The last 2 runs",
    ):
        assert expected in text
    assert (page.title(), page.locator("img").count()) == ("Retention and hygiene: fail", 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert [(v["id"], v["nodes"][0]["html"]) for v in Axe().run(page).response["violations"]] == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"table": "mesages"},
            "rules[1].table: the store has no table or collection 'mesages'. Did you mean 'messages'?",
        ),
        (
            {"timestamp": "created"},
            "has no column 'created', or it is excluded. Did you mean 'created_at'?",
        ),
        ({"timestamp": "meta.sent"}, "no record has the field 'meta.sent'. Did you mean 'meta.sent_at'?"),
        ({"table": "users"}, "users has no column 'created_at'"),
        ({"table": None}, "give the rule's `table` or `path`"),
        ({"store": "crn"}, "rules[1].store: no such store."),
        ({"kind": "retension"}, "no such kind. Did you mean 'retention'?"),
        ({"tll": "1d"}, "rules[1].tll: unknown key."),
        ({"ttl": 30}, "rules[1].ttl: write a number and its unit"),
        ({"ttl": None}, "give `timestamp` and `ttl`"),
        ({"max_share": 5}, 'write a share as "5%"'),
        ({"max_share": 0.1, "max_count": 1}, "not both"),
        ({"path": "a/"}, "this store has tables"),
        ({"timezone": "Mars/Olympus"}, "write a time zone"),
        ({"where": {"meta": {"a": 1}}}, "in quotes"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_key_and_the_fix(store, changes, message):
    with pytest.raises(InputError) as raised:
        checked({"s": store}, {"r": {key: value for key, value in (RULE | changes).items() if value}})
    assert message in str(raised.value)


def test_a_field_that_no_record_of_a_collection_has_is_refused_unless_it_is_optional(tmp_path):
    remember(chroma_client(tmp_path), "memories", ["a"], metadatas=[{"deletedAt": 0}])
    stores = {"s": {"kind": "chroma", "path": str(tmp_path)}}
    rule = {"kind": "soft_delete", "table": "memories", "timestamp": "deleted_at", "grace": "1d"}
    with pytest.raises(InputError, match="Did you mean 'deletedAt'"):
        checked(stores, {"r": rule})
    assert figures(checked(stores, {"r": rule | {"optional": "deleted_at"}})) == {"r": ("pass", 0)}


def test_a_wrong_rule_stops_no_scan_and_no_rule_is_no_check(store):
    assert audit(store, config={"rules": [RULE | {"store": "s", "ttl": "a month"}]}).exit_code == 0
    with pytest.raises(InputError, match="there is no rule"):
        check({"stores": {"s": store}})


def test_a_gap_concerns_only_the_rules_whose_records_it_hides(store, postgres, tmp_path):
    role = unique("role")
    database = postgres.database(
        "create table messages as select now() created_at",
        "create table closed as select now() created_at",
        f"create role {role} login",
        f"grant select on messages to {role}",
    )
    stores = {
        "pg": postgres.store(database, role),
        "lost": {"kind": "sql", "url": f"sqlite:///{tmp_path}/no.db"},
    }
    rules = {"open": RULE, "closed": RULE | {"table": "closed"}, "lost": RULE | {"store": "lost"}}
    rules["unmapped"] = {"kind": "retention", "store": "lost"}
    report = checked(stores, rules)
    assert figures(report) == dict.fromkeys(rules, ("incomplete", None)) | {"open": ("pass", 0)}
    assert gaps_of(report, "closed") == {("public.closed", "denied", 1)}
    accepted = {"accepted_gaps": [{"store": "pg", "location": "*", "gap": "denied", "reason": "empty"}]}
    assert checked(stores, rules, accepted, only="pg").exit_code == 0


def test_strict_time_limits_and_dismissals_work_as_in_a_scan(store):
    rule = {"r": RULE | {"ttl": "1d", "max_count": 2}}
    assert checked({"s": store}, rule, strict=True).exit_code == 1
    assert {gap.reason for gap in checked({"s": store}, rule, max_time=0.001).gaps} == {"time_limit"}
    rule["r"]["max_count"] = 0
    (finding,) = checked({"s": store}, rule).findings
    entry = {
        "finding": finding.id,
        "status": "fail",
        "count": 2,
        "rows": [1, 2],
        "reason": "held",
        "expires": "2999-01-01",
    }
    assert figures(checked({"s": store}, rule, {"dismissals": [entry]})) == {"r": ("pass", 2)}
