import json
import shlex
import signal
import subprocess
import sys

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor.drills.commands import _printed_object

from support import servers, tiny_app
from support.people import COMMAND, write_config

pytestmark = pytest.mark.slow


@pytest.fixture
def steps(app, tmp_path):
    write_config(tmp_path, app=app.store)
    return {
        f"--{name}": shlex.join([sys.executable, tiny_app.__file__, str(app.path), name])
        for name in ("plant", "erase")
    }


def flags(steps):
    return [word for pair in steps.items() for word in pair]


def report_in(folder):
    return json.loads((folder / "afterdelete-report/report.json").read_text())


def is_gone(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_commands_get_the_person_on_standard_input_and_none_of_our_keys(run, steps, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", "ab" * 32)
    steps["--plant"] = f"env > seen; tee -a people | {steps['--plant']}"
    code, output = run("drill", *flags(steps))
    people = list(map(json.loads, (tmp_path / "people").read_text().splitlines()))
    assert (code, [sorted(person) for person in people]) == (0, [["email", "id", "name", "phone"]] * 2)
    assert "4 → 0" in output
    seen = (tmp_path / "seen").read_text() + output
    assert not [secret for secret in ("ab" * 32, *people[1].values()) if secret in seen]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"--plant": "no-such-program"}, "`plant` exited with 127: the shell did not find the command."),
        ({"--plant": "echo \"{'id': 1}\""}, "is not JSON"),
        ({"--plant": "echo '{\"email\": \"x'$$'\"}'"}, "`email`: this is no email"),
        ({"--erase": "false | cat\necho done"}, "`erase` exited with 1."),
        (
            {"--erase": "echo postgresql://app:made-up@db password=made-up; exit 2"},
            "`erase` exited with 2.",
        ),
        ({"--erase": "kill -9 $$"}, "`erase` was ended by signal 9."),
        ({"--erase": "cat >&2; echo '::error::boom' >&2; exit 7"}, "`erase` exited with 7."),
    ],
)
def test_a_command_that_fails_exits_3_and_says_how(run, steps, tmp_path, change, message):
    code, output = run("drill", *flags(steps | change))
    report = report_in(tmp_path)
    assert (code, report["verdict"], report["findings"], message in output) == (3, "incomplete", [], True)
    assert message in report["gaps"][0]["detail"]
    assert ("@example.com" in output or "made-up" in output, "::" in output, "boom" in output) == (
        False,
        False,
        "7" in message[-3:],
    )


def test_a_command_that_hangs_is_ended_with_its_children(run, steps, tmp_path):
    code, output = run(
        "drill", *flags(steps | {"--plant": "sleep 600 & echo $! > pid; wait", "--timeout": "1"})
    )
    assert (code, "`plant` did not finish in 1 s" in output) == (3, True)
    servers.wait_until(lambda: is_gone(tmp_path / "pid"))


def test_a_cancelled_drill_ends_the_command_and_writes_its_report(steps, tmp_path):
    arguments = flags(steps | {"--erase": "echo $$ > draft; mv draft pid; exec sleep 600"})
    with subprocess.Popen(
        [*COMMAND, "drill", *arguments], cwd=tmp_path, stdout=subprocess.DEVNULL
    ) as process:
        servers.wait_until((tmp_path / "pid").read_text)
        process.send_signal(signal.SIGTERM)
    assert (process.returncode, report_in(tmp_path)["gaps"][0]["reason"], is_gone(tmp_path / "pid")) == (
        3,
        "interrupted",
        True,
    )


@pytest.mark.parametrize(
    "change", [{"--depth": "deep"}, {"--settle": "soon"}, {"--timeout": "0"}, {"--erase": " "}]
)
def test_wrong_usage_plants_nobody(run, steps, app, change):
    assert (run("drill", *flags(steps | change))[0], app.sql("select * from users")) == (2, [])


@given(
    st.dictionaries(st.text(max_size=2), st.text() | st.integers()),
    st.sampled_from([None, 2]),
    st.text("ab \n}"),
    st.text("ab \n}"),
)
def test_the_object_that_plant_prints_is_found_among_its_log(printed, indent, before, after):
    assert (
        _printed_object(
            f'{{"log": 1}}\n{before}\n{json.dumps(printed, indent=indent)}\n{after}\n{{"level": 1}}'
        )
        == printed
    )


def test_the_pytest_fixture_passes_a_correct_routine_and_explains_a_faulty_one(root, tmp_path):
    (tmp_path / "test_mine.py").write_text(f"""
import sys; sys.path.append({str(root / "tests")!r})
import pytest
from support.tiny_app import App

@pytest.mark.parametrize("works", [True, False])
def test_erasure(assert_erases, tmp_path, works):
    app = App(tmp_path / "app.db")
    assert_erases({{"stores": {{"app": app.store}}}}, plant=app.plant, erase=app.erase if works else id)
""")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path}/t"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    for expected in (
        "1 failed, 1 passed",
        "The deletion routine left the subject behind.",
        "fail  app: users › email: email address in 1 record (live)",
        "What to do:",
        "report.html",
    ):
        assert expected in done.stdout
    assert "pytest_plugin.py" not in done.stdout
