import json
import os
import pty
import shlex
import subprocess
import tomllib
from importlib.util import find_spec

import pytest

from afterdelete.auditor import cli

from support.people import COMMAND, EMAIL, ID, NAME, command, leaked, write_config
from support.stores import files_store, notes_store, sqlite_store


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("store", "email", "code"), [("app.db", "x@example.org", 0), ("app.db", EMAIL, 1), ("typo", EMAIL, 3)]
)
def test_a_first_try_needs_no_config_and_exits_by_its_verdict(tmp_path, store, email, code):
    notes_store(tmp_path, EMAIL)
    done = command("scan", "--store", store, "--email", email)
    verdict = json.loads((tmp_path / "afterdelete-report/report.json").read_text())["verdict"]
    assert (done.returncode, verdict) == (code, {0: "pass", 1: "fail", 3: "incomplete"}[code])
    assert f"Verdict: {verdict}" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    assert not leaked(done.stdout, done.stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scan", "--email", EMAIL], "no afterdelete.toml here"),
        (["scan", "--store", "x"], "Say whom to look for"),
        (["scan", "--store", "x", "--requests", "typo.csv"], "typo.csv: the file cannot be read"),
        (["scan", "--store", "x", "--name", *NAME.split()], "Put quotes around"),
        (["scan", "--store", "x", "--email", NAME], "no email address"),
        (["scan", "--store", "x", "--id", ID, "--workers", EMAIL], "--workers"),
        (["scan", "--store", "x", "--id", ID, "--max-time", "soon"], "--max-time takes"),
        (["scan", f"--email{EMAIL}"], "no such option"),
        (["scan", "--emial", EMAIL], "--email"),
        ([EMAIL], "no such command"),
    ],
)
@pytest.mark.slow
def test_wrong_usage_exits_2_and_repeats_no_identifier(tmp_path, arguments, message):
    done = command(*arguments)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in done.stderr
    assert not leaked(done.stdout, done.stderr)


def test_an_internal_error_exits_3_without_its_message(monkeypatch, capsys):
    def broken(*_):
        raise KeyError(EMAIL)

    monkeypatch.setattr(cli.options, "config_of", broken)
    monkeypatch.setattr("sys.argv", ["afterdelete", "doctor"])
    with pytest.raises(SystemExit) as raised:
        cli.main()
    output = capsys.readouterr().err
    assert (raised.value.code, "Internal error: KeyError" in output, leaked(output)) == (3, True, [])


def test_help_groups_the_commands():
    text = command("--help").stdout
    assert text.index("Audit") < text.index("scan") < text.index("Get started") < text.index("doctor")


def test_what_was_left_out_is_printed_and_a_name_is_no_workflow_command(tmp_path):
    logs = files_store(tmp_path, {"##[error]x\n::error::[bold]y": EMAIL, "a.tmp": ""}, exclude=["*.tmp"])
    write_config(tmp_path, logs=logs, other=notes_store(tmp_path))
    text = command("scan", "--email", EMAIL, "--only", "logs").stdout
    assert "Stores left out of this run: other." in text
    assert "Excluded from logs: *.tmp (1)." in text
    assert ("[bold]y" in text, "##[" in text, "::" in text) == (True, False, False)


def test_a_terminal_gets_progress_bars(tmp_path):
    notes_store(tmp_path)
    ours, theirs = pty.openpty()
    arguments = [*COMMAND, "scan", "--store", "app.db", "--email", EMAIL]
    with subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError, match="Input/output"):  # noqa: PT012
            while True:
                shown += terminal.read(4096)
    assert "━".encode() in shown


@pytest.mark.slow
def test_init_proposes_id_fields_that_then_find_a_short_id(tmp_path):
    sqlite_store(
        tmp_path / "app.db",
        """create table plans(id integer primary key);
        create table auth_user(id integer primary key, plan references plans);
        create table orders(id integer primary key, buyer references auth_user);
        insert into orders values (42, 7), (1, 42)""",
    )
    (tmp_path / "conf").mkdir()
    assert command("init", "--store", "app.db", "--out", "conf/a.toml").returncode == 0
    text = (tmp_path / "conf/a.toml").read_text()
    assert tomllib.loads(text)["stores"]["sql"]["id_fields"] == ["auth_user.id", "orders.buyer"]
    assert (
        "id in sql: orders › buyer (1 record"
        in command("scan", "--config", "conf/a.toml", "--id", "42").stdout
    )
    assert command("init", "--out", "conf/a.toml").returncode == 2
    assert (tmp_path / "conf/a.toml").read_text() == text


def test_init_reads_a_servers_foreign_keys_and_keeps_its_password_out(tmp_path, postgres):
    database = postgres.database(
        "create table staff(no int primary key, email text); create table pay(to_ int references staff)"
    )
    done = command("init", "--store", postgres.store(database, "postgres:invented-pw")["url"])
    store = tomllib.loads((tmp_path / "afterdelete.toml").read_text())["stores"]["sql"]
    assert store == {"kind": "sql", "url": "${SQL_URL}", "id_fields": ["public.pay.to_", "public.staff.no"]}
    assert "Export it as SQL_URL" in done.stdout


def test_the_example_config_is_valid_with_every_hint_switched_on(tmp_path):
    command("init")
    config = tmp_path / "afterdelete.toml"
    hints = [
        line
        for line in config.read_text().splitlines()
        if " = " in line and "tenants" not in line and "headers" not in line
    ]
    config.write_text(
        "\n".join(
            line.removeprefix("# ") if line in hints else line for line in config.read_text().splitlines()
        )
    )
    done = command(
        "doctor", "--only", "app", "--only", "logs", env=os.environ | {"DATABASE_URL": "sqlite:///a.db"}
    )
    assert (done.returncode, done.stdout.count("not readable")) == (3, 2)


@pytest.mark.parametrize("switch", ["0", "1"])
def test_doctor_warns_if_the_search_runs_without_the_extension(tmp_path, monkeypatch, switch):
    write_config(tmp_path, logs=files_store(tmp_path, {"a": "x"}))
    monkeypatch.setenv("AFTERDELETE_NO_EXTENSION", switch)
    warning, is_built = command("doctor").stderr, find_spec("afterdelete.connectors.fast_path._kernels")
    assert ("AFTERDELETE_NO_EXTENSION is set" in warning) == (switch == "1")
    assert ("was not built" in warning) == (switch == "0" and not is_built)


def test_doctor_names_the_missing_grant_and_the_size(tmp_path, postgres):
    database = postgres.database(
        "create table t(a int); create table u(a int)",
        "create role patient login; grant select on u to patient",
    )
    write_config(
        tmp_path, crm=postgres.store(database, "patient"), logs=files_store(tmp_path, {"a": "x" * 3_000_000})
    )
    done = command("doctor")
    assert done.returncode == 3
    for expected in (
        "crm (sql): partly readable",
        "GRANT pg_read_all_data TO patient;",
        "about 3.0 MB in 1 file",
    ):
        assert expected in done.stdout
    assert command("doctor", "--only", "logs").returncode == 0


@pytest.mark.server
def test_the_demo_fails_in_every_layer_then_passes_then_catches_a_restore(tmp_path):
    done = command("demo")
    assert (done.returncode, done.stderr) == (0, "")
    pages = sorted((tmp_path / "afterdelete-demo").glob("*/report.html"))
    reports = [json.loads(page.with_suffix(".json").read_text()) for page in pages]
    assert [r["layers"] for r in reports[:2]] == [
        dict.fromkeys(["vector", "database", "backup"], v) for v in ("fail", "pass")
    ]
    assert all(str(page) in done.stdout for page in pages)
    assert "it returns 0 of them" in done.stdout
    assert {f["depth"] for f in reports[0]["findings"] if f["store"] == "agent_memory"} == {
        "history",
        "remnant",
    }
    assert {(f["status"], f["location"].split()[0]) for f in reports[1]["findings"]} == {
        ("retained", "invoices"),
        ("expiring", "weekly/customers.csv.gz"),
    }
    assert reports[2]["history"]["came_back"] == ["REQ-1"]
    assert command(*shlex.split(done.stdout.splitlines()[-1])[1:]).returncode == 0


def test_the_demo_does_not_take_over_a_folder_with_other_things(tmp_path):
    (tmp_path / "mine").write_text("keep")
    assert (command("demo", "--out", ".").returncode, (tmp_path / "mine").read_text()) == (2, "keep")


def test_init_proposes_the_id_of_one_table_of_people_and_columns_that_are_named_for_it(tmp_path, run):
    sqlite_store(
        tmp_path / "app.db",
        """create table accounts(id integer primary key);
        create table users(id integer primary key, email, account_id references accounts);
        create table account_emailaddress(id integer primary key, email, user_id references users);
        create table confirmations(id integer primary key, address_id references account_emailaddress);
        create table customers(id integer primary key, user_id references users);
        create table usage(user_id, customer_id, plan_id)""",
    )
    assert run("init", "--store", "app.db")[0] == 0
    proposed = tomllib.loads((tmp_path / "afterdelete.toml").read_text())["stores"]["sql"]["id_fields"]
    assert proposed == ["account_emailaddress.user_id", "customers.user_id", "users.id", "usage.user_id"]
