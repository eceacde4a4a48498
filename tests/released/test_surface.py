"""The public names, signatures, flags and keys may grow, and never shrink or change."""

import json
from abc import ABC, abstractmethod
from dataclasses import make_dataclass
from enum import StrEnum
from typing import Literal

import pytest
import typer
from pydantic import create_model

from afterdelete import auditor

from support.surface import breaks, listing, merged, of_command, of_object


@pytest.fixture(scope="module")
def released(release):
    return json.loads((release / "surface.json").read_text())


def test_all_that_was_released_is_still_there(released, root):
    assert breaks(released, listing(root)) == []


def test_a_name_that_is_withdrawn_is_noticed(released, root, monkeypatch):
    monkeypatch.setattr(auditor, "__all__", [name for name in auditor.__all__ if name != "forbidden_data"])
    assert breaks(released, listing(root)) == [
        "afterdelete.auditor forbidden_data: gone",
        "afterdelete.auditor forbidden_data text: gone",
    ]


def record(*names):
    return make_dataclass("Record", [(name, int, 0) for name in names])


def table(**keys):
    return create_model("Table", **keys)


def interface(decorate):
    methods = {"close": decorate(lambda self: None)} if decorate else {}
    return type("Interface", (ABC,), {"__module__": __name__, **methods})


def command(function):
    (app := typer.Typer(add_completion=False)).command()(function)
    return app


CHANGES = [
    (lambda a: 0, lambda a, b=1, *, c=2: 0, []),
    (lambda a, *, b: 0, lambda a=1, b=2: 0, []),
    (lambda a: 0, lambda a, *, b: 0, ["x b: now required"]),
    (lambda a: 0, lambda b: 0, ["x a: gone", "x b: now required"]),
    (lambda a: 0, lambda *, a: 0, ["x a: no longer position 1"]),
    (lambda a=1: 0, lambda a=2: 0, ["x a: no longer default 1"]),
    (record("a"), record("a", "b"), []),
    (record("a"), record("b", "a"), ["x a: no longer position 1"]),
    (StrEnum("E", {"A": "a"}), StrEnum("E", {"B": "b", "A": "a"}), []),
    (StrEnum("E", {"A": "a"}), StrEnum("E", {"A": "b"}), ["x A: no longer value 'a'"]),
    (type("E", (ValueError,), {}), type("E", (Exception,), {}), ["x: no longer is a ValueError"]),
    (interface(None), interface(lambda method: method), []),
    (interface(None), interface(abstractmethod), ["x close: now required"]),
    (interface(lambda method: method), interface(None), ["x close: gone"]),
    (table(), table(inner=(table(a=int) | None, None)), []),
    (table(), table(a=int), ["x a: now required"]),
    (table(a=Literal["b", "c"]), table(a=Literal["b", "d"]), ["x a: no longer takes 'c'"]),
    (command(lambda out="a": 0), command(lambda out="a", fast=False: 0), []),
    (command(lambda out="a": 0), command(lambda to="a": 0), ["x --out: gone"]),
    (command(lambda out="a": 0), command(lambda out="b": 0), ["x --out: no longer default 'a'"]),
]


@pytest.mark.parametrize(("before", "after", "expected"), CHANGES, ids=range(len(CHANGES)))
def test_an_addition_is_accepted_and_a_change_is_not(before, after, expected):
    describe = of_command if isinstance(before, typer.Typer) else of_object
    assert breaks(merged(describe("x", before)), merged(describe("x", after))) == expected
