"""The `assert_erases` fixture. Every pytest run loads this module, so it imports nothing until it is used."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from afterdelete.reports.model import Report

pytest.register_assert_rewrite("afterdelete.auditor.contract")


@pytest.fixture
def assert_erases(tmp_path_factory: pytest.TempPathFactory) -> "Callable[..., Report]":
    """Runs an afterdelete drill, and fails the test unless it passes. It takes the arguments of `drill`."""

    def assert_erases(config: Any, **options: Any) -> "Report":
        __tracebackhide__ = True
        from afterdelete.auditor import drill
        from afterdelete.reports.problems import explained

        out = options.pop("out", None) or tmp_path_factory.mktemp("afterdelete")
        report = drill(config, out=out, **options)
        if report.exit_code:
            raise AssertionError("\n".join([*explained(report), f"Report: {out}/report.html"]))
        return report

    return assert_erases
