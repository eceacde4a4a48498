"""Writes remedy scripts and runs them as their owners would, with each store's own client."""

import csv
import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import tomlkit

from support.people import EMAIL, NAME


class Remedy:
    """The commands, for one config and one request, in the folder of the fixture `run`."""

    def __init__(self, run, stores, request=None, **config):
        self.run, self.more = run, []
        Path("afterdelete.toml").write_text(tomlkit.dumps({"stores": stores, **config}))
        Path("requests.json").write_text(json.dumps([{"request_id": "R1", **(request or {"email": EMAIL})}]))

    def _run(self, command, *arguments):
        return self.run(command, "--requests", "requests.json", "--workers", 1, *arguments)

    def snapshot(self):
        code, said = self._run("snapshot", "--out", "before")
        assert code == 0, said
        self.more = ["--snapshot", "before"]
        return self

    def write(self):
        code, self.said = self._run("remedy", "--out", "scripts", *self.more)
        assert code == 0, self.said
        return sorted(file for file in Path("scripts").iterdir() if file.suffix != ".csv")

    def left(self, status="fail"):
        self._run("scan", *self.more)
        report = json.loads(Path("afterdelete-report/report.json").read_text())
        assert not report["gaps"], report["gaps"]
        return {(f["location"], f["kind"]) for f in report["findings"] if f["status"] == status}

    def listed(self, name):
        if not (file := Path("scripts", name)).exists():
            return []
        with file.open(encoding="utf-8-sig", newline="") as lines:
            next(lines)
            return list(csv.DictReader(lines))


WITH_NAME = {"email": EMAIL, "name": NAME}


def _output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-1500:]
    return done.stdout


def run_python(script):
    return _output(sys.executable, script)


def run_sqlite(script, path):
    """The numbers of the changes that were left alone, as for the servers below."""
    left, statement = [], ""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        for line in script.read_bytes().decode().split("\n"):
            if sqlite3.complete_statement(statement := f"{statement}{line}\n"):
                rows = db.execute(statement).fetchall()
                left += [row[1] for row in rows if row[0] == "left alone"]
                statement = ""
    return left


def _left_alone(output):
    return list(map(int, re.findall(r"left alone\W(\d+)", output)))


def run_psql(script, server, database):
    options = ["-XAtq", "-v", "ON_ERROR_STOP=1", "-f", script, server.store(database)["url"]]
    return _left_alone(_output(server.programs / "psql", *options))


def run_mysql(script, server, database):
    with script.open("rb") as statements:
        options = ["--no-defaults", "-h127.0.0.1", f"-P{server.port}", "-uroot", "-N", database]
        return _left_alone(_output("mariadb", *options, stdin=statements))
