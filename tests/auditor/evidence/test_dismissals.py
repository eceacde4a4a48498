import tomllib

import pytest

from afterdelete.auditor import InputError, Request

from support.people import EMAIL, NAME, PHONE, SUBJECT, audit, leaked
from support.stores import files_store, sqlite_store


def people(folder, *rows, clear=False, **options):
    script = "create table if not exists people(id integer primary key, name, email, phone)"
    inserts = ("insert into people values (?, ?, ?, ?)", rows)
    return sqlite_store(folder / "a.db", script + "; delete from people" * clear, inserts, **options)


def dismissal_of(report, reason="A namesake"):
    (entry,) = tomllib.loads(report.findings[0].dismiss_with)["dismissals"]
    return {"dismissals": [entry | {"reason": reason}]}


def outcome(store, config, **options):
    report = audit(store, config=config, **options)
    return report.verdict, report.findings[0].status, *report.findings[0].refusals


def test_the_printed_lines_dismiss_a_namesake_until_they_expire(tmp_path, travel):
    store = people(tmp_path, (1, NAME, "", ""))
    report = audit(store)
    with pytest.raises(InputError, match="reason"):
        audit(store, config=dismissal_of(report, ""))
    config = dismissal_of(report, f"Another {NAME}, who is namesake@example.com")
    assert outcome(store, config) == outcome(store, config, strict=True) == ("pass", "dismissed")
    text = audit(store, config=config).model_dump_json()
    assert (leaked(text), "namesake@" in text) == ([], False)
    travel(181)
    assert outcome(store, config) == ("fail", "fail", "dismissal_ended")


@pytest.mark.parametrize("clear", [False, True], ids=["one more row", "another row"])
def test_a_further_hit_in_the_same_place_is_not_hidden(tmp_path, clear):
    store = people(tmp_path, (1, NAME, "", ""))
    config = dismissal_of(audit(store))
    people(tmp_path, (2, NAME, "", ""), clear=clear)
    assert outcome(store, config) == ("fail", "fail", "dismissal_outgrown")


def test_in_a_file_the_count_is_pinned(tmp_path):
    store = files_store(tmp_path, {"log": NAME})
    config = dismissal_of(audit(store))
    assert outcome(store, config) == ("pass", "dismissed")
    assert outcome(files_store(tmp_path, {"log": f"{NAME}\n{NAME}"}), config)[0] == "fail"


def test_a_dismissed_doubt_does_not_cover_a_certain_match(tmp_path):
    store = files_store(tmp_path, {"log": NAME.replace(" ", "_")})
    config = dismissal_of(audit(store))
    assert outcome(store, config) == ("pass", "dismissed")
    assert outcome(files_store(tmp_path, {"log": NAME}), config) == ("fail", "fail", "dismissal_outgrown")


def suggested(store, request=SUBJECT):
    return {finding.kind for finding in audit(store, request).findings if finding.suggest_shared}


def test_shared_is_suggested_for_a_name_or_phone_of_several_owners(tmp_path):
    store = people(tmp_path, (1, NAME, EMAIL, PHONE), (2, "Bo Test", "bo@example.com", PHONE))
    assert suggested(store) == {"phone"}
    assert suggested(store, Request(email=EMAIL, phone=PHONE, shared="phone")) == set()
    store = people(tmp_path, (1, NAME, "", ""), (2, NAME, "", ""), clear=True)
    assert (suggested(store), suggested(store | {"id_fields": ["people.id"]})) == (set(), {"name"})
    lines = "".join(f'{{"to": "{to}@example.com", "tel": "{PHONE}"}}\n' for to in ("al", "bo"))
    assert suggested(files_store(tmp_path, {"a.jsonl": lines})) == {"phone"}


def test_one_person_with_two_addresses_is_not_several_owners(tmp_path):
    store = people(tmp_path, (1, NAME, EMAIL, ""), (2, NAME, "old@example.org", ""))
    assert suggested(store, Request(name=NAME, email=[EMAIL, "old@example.org"])) == set()
