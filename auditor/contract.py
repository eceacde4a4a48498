"""What every connector must do, as pytest tests. docs/writing-a-connector.md shows how to run them."""

import hashlib
import pickle
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest

from afterdelete.auditor.api import scan
from afterdelete.auditor.config.file import read_config
from afterdelete.auditor.requests.request import Request
from afterdelete.connectors import Context, Unit
from afterdelete.reports.model import Report

__all__ = ["ConnectorContract"]

Keys = Mapping[str, Any]
Build = Callable[[Sequence[str]], tuple[Keys, Keys]]

_EMAIL = "renee.dexample@example.org"
_OTHERS = [f"buyer{number}@example.com asked about parcel {number * 3}" for number in range(50)]
_GIVEN = ["Zoë", "Ольга", "Anouk", "Jürgen", "Inés", "Mateo", "Noor", "Søren", "Tariq", "Wanda"]
_FAMILY = [f"{start}{end}" for start in ("Invent", "Madeup", "Nobod", "Fict") for end in "aeiou"]


def _audit(store: Keys, requests: Sequence[Request] = ()) -> Report:
    return scan({"stores": {"s": store}}, requests or Request(request_id="R1", email=_EMAIL))


def _gaps(report: Report) -> set[tuple[str, str]]:
    return {(gap.location, gap.reason.value) for gap in report.gaps}


def _files(store: Keys) -> dict[Path, tuple[bytes, int]]:
    """Of a store on this machine, with what lies beside it if it is a single file."""
    if not (path := read_config({"stores": {"s": store}}).stores[0].options.local_path()):
        return {}
    paths = path.rglob("*") if path.is_dir() else path.parent.glob(f"*{path.name}*")
    return {p: (hashlib.sha256(p.read_bytes()).digest(), p.stat().st_mtime_ns) for p in paths if p.is_file()}


class ConnectorContract:
    """Subclass it under a name that starts with `Test`, and give it the fixture `build`."""

    @pytest.fixture
    def build(self) -> Build:
        """A function that stores each of some texts as a record, in a store that holds nothing else.

        It returns that store's config keys, and those to change so that they lead to no store.
        """
        raise NotImplementedError("A subclass of ConnectorContract needs a fixture called `build`.")

    def test_a_planted_subject_fails_and_nothing_changes(self, build: Build) -> None:
        store, _ = build([*_OTHERS, f"write to {_EMAIL} soon"])
        before = _files(store)
        report = _audit(store)
        assert (report.verdict.value, report.gaps) == ("fail", [])
        assert [(f.kind, f.count, str(f.depth)) for f in report.findings] == [("email", 1, "live")]
        assert "dexample" not in report.model_dump_json()
        assert _files(store) == before

    def test_a_store_without_the_subject_passes_and_says_what_was_read(self, build: Build) -> None:
        report = _audit(build([*_OTHERS, f"jo{_EMAIL}"])[0])
        assert (report.verdict.value, report.findings, report.gaps) == ("pass", [], [])
        assert report.stores[0].read.bytes >= len("".join(_OTHERS))
        assert "live" in map(str, report.stores[0].depths)

    def test_each_of_200_stored_people_fails(self, build: Build) -> None:
        names = [f"{given} {family}" for given, family in product(_GIVEN, _FAMILY)]
        # Every other text is long, since stores compress those even where they keep short ones in clear.
        store, _ = build([f"{'a note, ' * 400 * (n % 2)}{name} called" for n, name in enumerate(names)])
        report = _audit(store, [Request(request_id=f"R{n}", name=[name]) for n, name in enumerate(names)])
        assert [request.verdict.value for request in report.requests] == ["fail"] * 200

    def test_an_unreadable_store_is_a_gap_and_is_not_created(self, build: Build) -> None:
        store, breakage = build(_OTHERS)
        broken = {**store, **breakage, "retries": 0}
        report = _audit(broken)
        assert report.verdict.value == "incomplete"
        assert _gaps(report) in ({("(whole store)", "missing")}, {("(whole store)", "unreachable")})
        assert report.stores[0].depths == []
        path = read_config({"stores": {"s": broken}}).stores[0].options.local_path()
        assert not (path and path.exists())

    def test_excluding_everything_leaves_nothing_to_pass(self, build: Build) -> None:
        report = _audit({**build([_EMAIL])[0], "exclude": ["*"]})
        assert _gaps(report) == {("(whole store)", "empty")}
        assert report.stores[0].excluded[0].count >= 1

    def test_units_can_be_pickled_and_hold_no_address(self, build: Build, tmp_path: Path) -> None:
        keys, _ = build(_OTHERS)
        config = read_config({"stores": {"s": keys}})
        (store,), scratch = config.stores, tmp_path / "scratch" / "s"
        scratch.mkdir(parents=True)
        planned = store.connector(store.options, Context(scratch)).plan()
        units = [item for item in planned if isinstance(item, Unit)]
        assert units
        assert pickle.loads(pickle.dumps(units)) == units
        urls = [urlsplit(value) for value in keys.values() if isinstance(value, str) and "://" in value]
        servers = [url.netloc for url in urls if ":" in url.netloc]
        assert not [text for text in (*servers, *config.secrets) if text.encode() in pickle.dumps(units)]
