"""What the script does to rows, shown on SQLite."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.people import EMAIL, NAME, digests, leaked
from support.remedies import WITH_NAME, Remedy, run_sqlite
from support.stores import sqlite_store

pytestmark = pytest.mark.slow

USERS = f"""pragma secure_delete = off;
    create table users(id integer primary key, email text not null unique, name text);
    insert into users values (7, '{EMAIL}', null), (8, 'omar@example.com', 'Omar Quill');"""
TERMS = {"store": "db", "basis": "17(3)(b)", "approver": "Head of Finance", "until": "2099-12-31"}
WITH_ID = {"email": EMAIL, "id": "7"}


class Shop(Remedy):
    def __init__(self, run, script, request=None, id_fields=("users.id", "*.user_id"), **config):
        super().__init__(
            run, {"db": sqlite_store("shop.db", USERS + script, id_fields=id_fields)}, request, **config
        )

    def rows(self, query):
        with closing(sqlite3.connect("shop.db", isolation_level=None)) as db:
            return db.execute(query if " " in query else f"select * from {query}").fetchall()

    def apply(self, *meanwhile):
        (script,) = self.write()
        for statement in meanwhile:
            self.rows(statement)
        return run_sqlite(script, "shop.db")


POSTS = """
    create table posts(id integer primary key, user_id not null references users on delete cascade, body);
    create table likes(id integer primary key, user_id not null references users,
                       post_id not null references posts on delete cascade);
    insert into posts values (1, 7, 'my bees'), (2, 8, 'my teapot');"""


def test_a_row_that_has_changed_or_whose_key_was_reused_is_left_alone_and_reported(run):
    shop = Shop(
        run,
        f"""create table mail(id integer primary key, email, at);
        insert into mail values (1, '{EMAIL}', 1), (2, '{EMAIL}', 2), (3, '{EMAIL}', 3)""",
    )

    left = shop.apply(
        "update mail set email = 'new@example.com' where id = 1", "update mail set at = 9 where id = 2"
    )

    assert (len(left), shop.rows("mail")) == (2, [(1, "new@example.com", 1), (2, EMAIL, 9)])


def test_nothing_cascades_into_a_row_that_was_written_since(run):
    shop = Shop(run, POSTS)

    left = shop.apply("insert into likes values (1, 8, 1)")

    assert (len(left), shop.rows("likes"), len(shop.rows("posts"))) == (2, [(1, 8, 1)], 2)


def test_a_row_that_someone_elses_needs_is_emptied(run):
    shop = Shop(run, POSTS + "insert into likes values (1, 8, 1), (2, 7, 2)")

    assert shop.apply() == []

    assert (shop.rows("likes"), shop.rows("posts")) == ([(1, 8, 1)], [(1, 7, None), (2, 8, "my teapot")])
    assert shop.left() == set()


def test_a_key_that_has_to_stay_is_listed_for_a_person(run):
    shop = Shop(run, POSTS + "insert into likes values (1, 8, 1)", WITH_ID)
    shop.apply()

    listed = {(row["location"], row["record"]) for row in shop.listed("by-hand.csv")}

    assert listed == {("users › id", "row 7"), ("posts › user_id", "row 1")}
    assert shop.left() == {("users › id", "id"), ("posts › user_id", "id")}


def test_a_retained_row_keeps_its_columns_and_its_figures_and_loses_the_rest(run):
    invoices = f"""create table invoices(id integer primary key, user_id references users on delete cascade,
        number text unique, total real, billed_to text, email text, remark text, birth_date date);
        insert into invoices
        values (1, 7, 'INV-2031-1', 12.5, 'Renée D''Example', '{EMAIL}', 'has bees', '1970-02-03')"""
    exemptions = [{"table": "invoices", "columns": ["billed_to", "user_id"], **TERMS}]
    shop = Shop(run, invoices, WITH_NAME, exemptions=exemptions).snapshot()

    shop.apply()

    assert shop.rows("invoices") == [(1, 7, "INV-2031-1", 12.5, NAME, None, None, None)]
    assert shop.left() == set()


def test_a_number_that_equals_their_id_by_chance_stays_in_someone_elses_row(run):
    orders = f"""create table orders(id integer primary key, user_id references users, quantity, remark);
        insert into orders values (7, 8, 7, 'a gift for {EMAIL}')"""
    shop = Shop(run, orders, WITH_ID).snapshot()

    shop.apply()

    assert (shop.rows("orders"), shop.left()) == ([(7, 8, 7, "a gift for (erased)")], set())


@pytest.mark.parametrize(
    ("table", "row", "after"),
    [
        ("contacts(id integer primary key, user_id references users, email)", (1, 8, EMAIL), (1, 8, None)),
        ("products(id integer primary key, title, support_email)", (1, "Teapot", EMAIL), (1, "Teapot", None)),
        ("settings(key text primary key, value not null)", ("admin", EMAIL), ("admin", "")),
        ("notes(id integer primary key, body)", (1, f"Call {EMAIL}."), (1, "Call (erased).")),
        (
            "mails(id integer primary key, sender, recipient)",
            (1, "omar@example.com", EMAIL),
            (1, "omar@example.com", None),
        ),
        (
            "lists(id integer primary key, members)",
            (1, f'["{EMAIL}", "o@example.com"]'),
            (1, '["(erased)", "o@example.com"]'),
        ),
        ("events(id integer primary key, user_id, data)", (1, 8, '{"user_id": 7}'), (1, 8, '{"user_id": 0}')),
        (
            "sessions(id integer primary key, user_id, data)",
            (1, 8, f's:26:"{EMAIL}";'),
            (1, 8, f's:26:"{"x" * 26}";'),
        ),
        (
            "blobs(id integer primary key, user_id, data)",
            (1, 8, b"\1" + EMAIL.encode()),
            (1, 8, b"\1" + b"x" * 26),
        ),
        (
            "documents(id integer primary key, title, approved_by references users)",
            (1, "Plan", 7),
            (1, "Plan", None),
        ),
        ("notifications(recipient_id not null references users, sender_id references users)", (7, 8), None),
        ("subscribers(email text primary key, since)", (EMAIL, "May"), None),
        ("mail_log(id integer primary key, recipient, subject)", (1, EMAIL, "Your bees"), None),
        ("webhooks(id integer primary key, payload)", (1, f'{{"customer": {{"email": "{EMAIL}"}}}}'), None),
    ],
    ids=lambda value: value.partition("(")[0] if isinstance(value, str) else "",
)
def test_only_a_row_that_is_theirs_is_deleted(run, table, row, after):
    values = ", ".join(
        f"x'{v.hex()}'" if isinstance(v, bytes) else f"'{v}'" if isinstance(v, str) else str(v) for v in row
    )
    name = table.partition("(")[0]
    shop = Shop(run, f"create table {table}; insert into {name} values ({values})", WITH_ID)

    shop.apply()

    assert (shop.rows(name), shop.rows("select id from users")) == ([after] if after else [], [(8,)])


def test_a_team_with_other_members_stays_as_it_is(run):
    teams = """
        create table teams(id integer primary key, owner_id references users on delete cascade, title);
        create table members(team_id not null references teams, user_id not null references users);
        create table tasks(id integer primary key, team_id references teams on delete cascade, title);
        insert into teams values (1, 7, 'Both'), (2, 7, 'Alone');
        insert into members values (1, 7), (1, 8), (2, 7);
        insert into tasks values (1, 1, 'Shared'), (2, 2, 'Private')"""
    shop = Shop(run, teams)

    shop.apply()

    assert [shop.rows(table) for table in ("teams", "members", "tasks")] == [
        [(1, None, "Both")],
        [(1, 8)],
        [(1, 1, "Shared")],
    ]


def test_a_bare_link_between_them_and_another_goes_with_them(run):
    follows = """
        create table follows(follower_id not null references users, followee_id not null references users);
        insert into users values (9, 'third@example.com', null);
        insert into follows values (7, 8), (8, 7), (8, 9)"""
    shop = Shop(run, follows, WITH_ID, ["users.id", "follows.*"])

    shop.apply()

    assert (shop.rows("follows"), shop.left()) == ([(8, 9)], set())


def test_rows_that_refer_to_each_other_are_deleted(run):
    circle = """create table addresses(id integer primary key, user_id not null references users, street);
        alter table users add default_address_id references addresses;
        insert into addresses values (1, 7, 'Larch Row');
        update users set default_address_id = 1 where id = 7"""
    shop = Shop(run, circle)

    assert (shop.apply(), shop.rows("addresses"), shop.rows("select id from users")) == ([], [], [(8,)])


def test_a_possible_namesake_is_left_to_a_person(run):
    shop = Shop(run, "update users set name = 'Renée D''Example'", WITH_NAME)

    shop.apply()

    assert shop.rows("users") == [(8, "omar@example.com", NAME)]
    assert [(row["record"], "namesake" in row["what to do"]) for row in shop.listed("by-hand.csv")] == [
        ("row 8", True)
    ]


@pytest.mark.parametrize("takes_snapshot", [False, True])
def test_an_address_is_whose_order_refers_to_it(run, takes_snapshot):
    orders = """
        create table addresses(id integer primary key, name not null, street);
        create table orders(id integer primary key, user_id references users, place_id references addresses);
        update users set name = 'Renée D''Example';
        insert into addresses select id + 10, name, 'Larch Row' from users;
        insert into addresses select 19, name, 'Elm Row' from users limit 1;
        insert into orders values (1, 7, 17), (2, 8, 18)"""
    shop = Shop(run, orders, WITH_ID | WITH_NAME)

    (shop.snapshot() if takes_snapshot else shop).apply()

    assert shop.rows("addresses") == [(18, NAME, "Larch Row"), (19, NAME, "Elm Row")]
    assert {row["record"] for row in shop.listed("by-hand.csv")} == {"row 18", "row 19"}


def test_a_snapshot_does_not_make_an_entry_in_someone_elses_list_theirs(run):
    shares = f"""create table wishlists(id integer primary key, user_id references users);
        create table wishlist_shares(id integer primary key, wishlist_id references wishlists, email);
        insert into wishlists values (1, 8); insert into wishlist_shares values (1, 1, '{EMAIL}')"""
    shop = Shop(run, shares).snapshot()

    shop.apply()

    assert (shop.rows("wishlist_shares"), shop.left()) == ([(1, 1, None)], set())


def test_an_account_under_another_id_is_left_to_a_person(run):
    shop = Shop(run, POSTS, {"email": EMAIL, "id": "99"})

    assert shop.write() == []
    assert ["another id" in row["what to do"] for row in shop.listed("by-hand.csv")] == [True]


def test_doubtful_rows_are_listed_apart_and_stay(run):
    shop = Shop(
        run, POSTS + "update posts set body = 'Is Renée D''Example in?' where id = 2", WITH_ID | WITH_NAME
    )

    shop.apply()

    assert shop.rows("posts") == [(2, 8, f"Is {NAME} in?")]
    assert [(row["location"], row["record"]) for row in shop.listed("to-review.csv")] == [
        ("posts › body", "row 2")
    ]


def test_the_file_and_its_full_text_indexes_keep_nothing(run):
    indexes = f"""create table notes(id integer primary key, user_id, body);
        create virtual table found using fts5(body, content=notes, content_rowid=id);
        create virtual table own using fts5(body);
        insert into notes values (1, 8, 'ask {EMAIL} about the teapot');
        insert into found(found) values ('rebuild');
        insert into own select body from notes"""
    shop = Shop(run, indexes)

    shop.apply()

    assert (shop.left(), b"dexample" in Path("shop.db").read_bytes()) == (set(), False)
    assert [shop.rows(f"select * from {index}('teapot')") for index in ("found", "own")] == [
        [("ask (erased) about the teapot",)]
    ] * 2


def test_a_database_in_utf_16_and_odd_values_are_matched(run):
    with closing(sqlite3.connect("shop.db")) as db:
        db.executescript("pragma encoding = 'UTF-16le'; create table odd(email, a, b, c, d)")
        db.execute(
            "insert into odd values (?, ?, ?, ?, ?)", [EMAIL, "tab\there\r", b"\xff\0", 1 / 3, b"text"]
        )
        db.commit()
    shop = Shop(run, "select 1")

    assert (shop.apply(), shop.rows("odd")) == ([], [])


def test_writing_changes_no_store_and_prints_no_identifier(run, tmp_path):
    Path("data").mkdir()
    remedy = Remedy(run, {"db": sqlite_store("data/shop.db", USERS)})
    before = digests(Path("data"))

    (script,) = remedy.write()

    assert (digests(Path("data")), leaked(remedy.said)) == (before, [])
    assert (script.name, script.stat().st_mode & 0o777) == ("db.sql", 0o600)
    assert "may hold personal data" in script.read_text().splitlines()[0]
