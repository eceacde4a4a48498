import json

import pytest

from afterdelete.auditor.snapshots.fields import of_row
from afterdelete.auditor.snapshots.learning.offers import Names, offers_of
from afterdelete.connectors import Location, Table

MAIL, PHONE, STREET, IBAN = "a.b@old.example", "+44 20 7946 0777", "14 Larch Row", "DE89370400440532013000"


def offered(table, **row):
    (names := Names()).add("Wenna Quillby")
    cells = [json.dumps(value) if isinstance(value, dict | list) else value for value in row.values()]
    fields = of_row(Table.from_rows(Location(table), list(row), [cells]), 0)
    return {(o.kind.value, o.value, o.whose.name.lower()) for o in offers_of(fields, table, names)}


@pytest.mark.parametrize(
    ("table", "row", "kind", "value"),
    [
        ("users", {"backup_email": MAIL}, "email", MAIL),
        ("users", {"settings": {"recovery": {"email": MAIL}}}, "email", MAIL),
        ("users", {"emails": [MAIL]}, "email", MAIL),
        ("audit", {"changes": {"email": {"from": MAIL}}}, "email", MAIL),
        ("usermeta", {"meta_key": "billing_phone", "meta_value": PHONE}, "phone", PHONE),
        ("kunden", {"Telefon": "030 23125123"}, "phone", "030 23125123"),
        ("users", {"github_username": "wq-codes"}, "username", "wq-codes"),
        ("users", {"auth0_sub": "5f7c8ec7c33c6c004bbafe82"}, "id", "5f7c8ec7c33c6c004bbafe82"),
        ("users", {"auth0_id": "auth0|5f7c8ec7c33c6c00"}, "id", "auth0|5f7c8ec7c33c6c00"),
        ("users", {"zendesk_id": "361089721035"}, "id", "361089721035"),
        ("users", {"phone_number": "02079460777"}, "phone", "02079460777"),
        ("devices", {"push_token": "f3a9c2d14e0087ab12cd"}, "id", "f3a9c2d14e0087ab12cd"),
        ("users", {"passport_number": "X1234567"}, "id", "X1234567"),
        ("mandates", {"iban": "de89 3704 0044 0532 0130 00"}, "iban", IBAN),
        ("sessions", {"remote_addr": "203.0.113.7:5100"}, "ip", "203.0.113.7"),
        ("sessions", {"ip": "2001:0db8::0001/128"}, "ip", "2001:db8::1"),
        ("addresses", {"name": "W. Quillby", "line1": f"Flat 2, {STREET}"}, "address", STREET),
        ("addresses", {"street": "Lindenweg", "house_number": "3a"}, "address", "Lindenweg 3a"),
        ("orders", {"shipping_name": "Bob Other", "billing_address": STREET}, "address", STREET),
        ("orders", {"product_name": "Blue Kettle", "address": STREET}, "address", STREET),
        ("users", {"avatar_url": "https://cdn.example/u/7/me%20too.png?v=2"}, "file", "u/7/me too.png"),
        ("licences", {"scan": "2026/front.jpg"}, "file", "2026/front.jpg"),
    ],
)
def test_their_own_values_are_offered(table, row, kind, value):
    assert offered(table, **row) == {(kind, value, "theirs")}


@pytest.mark.parametrize(
    ("table", "row"),
    [
        ("users", {"invited_by_email": MAIL, "emergency_phone": PHONE, "referrer": {"email": MAIL}}),
        ("sent_emails", {"email": MAIL}),
        ("users", {"org_id": "361089721035", "reset_token": "f3a9c2d14e0087ab12cd"}),
        ("invitations", {"email": MAIL}),
        ("contacts", {"name": "Wenna Other", "phone": PHONE}),
        ("messages", {"to": MAIL, "cc": [MAIL]}),
        ("orders", {"shipping_name": "Zenna Quillby", "shipping_address": STREET, "shipping_phone": PHONE}),
        ("orders", {"is_gift": "true", "shipping_address": STREET}),
        ("orders", {"shipping": {"name": "Bob Other", "address": {"line1": STREET}}}),
        ("addresses", {"first_name": "Bob", "last_name": "Quillby", "street": STREET, "phone": PHONE}),
        ("transfers", {"iban": IBAN}),
        (
            "users",
            {"last_login": "2026-01-02 03:04:05", "sms_sent_at": "1767323045", "app_version": "1.2.3.4"},
        ),
        ("users", {"email": "deleted_7@example.invalid", "ip": "127.0.0.1", "phone": "0000000000"}),
        ("users", {"avatar": "avatars/default.png", "website": "quillby.example", "address": "Exampleton"}),
        ("downloads", {"path": "manuals/kettle.pdf"}),
        ("errors", {"source": "shop/views.py", "referrer": "https://news.example/a/b.pdf"}),
    ],
)
def test_what_names_someone_else_or_nobody_is_not(table, row):
    assert offered(table, **row) == set()


def test_a_field_of_unknown_meaning_is_a_doubt():
    assert offered("users", accountant_email=MAIL) == {("email", MAIL, "unknown")}
