"""Short ways to run many rules in one check, since each check starts its workers anew."""

from datetime import UTC, datetime, timedelta

from afterdelete.auditor import check


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def iso(**span):
    return ago(**span).isoformat()


def checked(stores, rules, config=None, **options):
    """`rules` goes by name. One without a store is about the first."""
    tables = [{"name": name, "store": next(iter(stores)), **rule} for name, rule in rules.items()]
    return check({"stores": stores, "rules": tables, **(config or {})}, **options)


def figures(report):
    return {rule.name: (rule.verdict.value, rule.figure) for rule in report.rules}


def breaches(report, name):
    return {(f.location, f.kind, f.count, *f.row_keys) for f in report.findings if f.request == name}


def gaps_of(report, name):
    return {(gap.location, gap.reason.value, gap.count) for gap in report.gaps if name in gap.rules}
