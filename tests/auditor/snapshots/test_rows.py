import pytest

from afterdelete.auditor import Request
from afterdelete.auditor.search.field_roles import FieldRole, role_of
from afterdelete.auditor.snapshots import passes, reach

from support.people import EMAIL, ID, NAME, day
from support.snapshots import OTHER, SECRET, UUIDS, Scene, execute
from support.stores import files_store, sqlite_store
from support.writers import TEXT_WRITERS

pytestmark = pytest.mark.slow
SHOP = f"""
    create table plans(id integer primary key, title);
    create table products(id integer primary key, title);
    create table users(id integer primary key, email, name, plan_id references plans,
        referred_by references users);
    create table orders(id integer primary key, user_id references users, placed);
    create table items(id integer primary key, order_id references orders, product_id references products);
    create table parcels(id integer primary key, order_id references orders, label);
    insert into plans values (7, 'free'); insert into products values (7, 'kettle'), (31, 'toaster');
    insert into users values (6, 'other@example.com', 'Other Example', 7, null);
    insert into users values (7, '{EMAIL}', "{NAME}", 7, 6);
    insert into orders values (7, 6, '2025-01-02 03:04'), (31, 7, '2025-05-06 07:08');
    insert into items values (1, 7, 31), (2, 31, 7), (3, 31, 31);
    insert into parcels values (1, 7, '2 Mill Lane'), (2, 31, '14 Larch Row')"""
ERASE_USER = "delete from users where id = 7"
ERASE_REST = """delete from orders where id = 31; delete from items where order_id = 31;
    delete from parcels where id = 2"""


@pytest.fixture
def shop(tmp_path):
    return sqlite_store(tmp_path / "shop.db", SHOP)


def test_foreign_keys_are_followed_down_and_never_up(tmp_path, shop):
    scene = Scene(tmp_path, {"shop": shop})
    execute(shop, f"{ERASE_USER}; delete from orders where id = 31")
    assert scene.left() == {("items › order_id", "linked_row", 2), ("parcels › order_id", "linked_row", 1)}
    counts = scene.report.requests[0].snapshot
    assert (counts.before, counts.after) == ({"database": 5}, {"database": 3})
    chain = [(link.store, link.location, link.via) for link in scene.report.findings[0].chain]
    assert chain == [("shop", "users", "email"), ("shop", "orders", "user_id")]
    execute(shop, ERASE_REST)
    assert (scene.scan().verdict, scene.report.findings) == ("pass", [])
    assert not any("were not checked" in limit for limit in scene.report.limits)


def test_keys_that_a_new_person_was_given_are_no_residue_but_an_inherited_row_is(tmp_path, shop):
    scene = Scene(tmp_path, {"shop": shop})
    newcomer = """insert into users values (7, 'new@example.com', 'New Example', 7, null);
        insert into orders values (31, 7, '2026-09-09 09:09'); insert into items values (2, 31, 31);
        insert into parcels values (2, 31, '9 Quay Side')"""
    execute(shop, f"{ERASE_USER}; {ERASE_REST}; {newcomer}")
    assert scene.scan().findings == []
    execute(
        shop, "insert into parcels values (2000, 31, '14 Larch Row'); update parcels set id = 3 where id = 2"
    )
    execute(shop, "update parcels set id = 2 where id = 2000")
    assert scene.left() == {("parcels › order_id", "linked_row", 1)}


def test_a_row_is_known_again_after_its_link_was_cleared(tmp_path, shop):
    scene = Scene(tmp_path, {"shop": shop})
    execute(shop, f"{ERASE_USER}; {ERASE_REST}; insert into parcels values (2, null, '14 Larch Row')")
    assert scene.left() == {("parcels › id", "linked_row", 1)}


def test_someone_whom_the_subject_referred_is_not_the_subject(tmp_path, shop):
    execute(shop, "update users set referred_by = 7 where id = 6")
    scene = Scene(tmp_path, {"shop": shop})
    execute(shop, f"{ERASE_USER}; {ERASE_REST}")
    assert scene.left() == set()
    assert {f.location for f in scene.report.findings} <= {"users › referred_by"}


def test_a_mention_and_a_namesake_start_nothing(tmp_path):
    store = sqlite_store(
        tmp_path / "desk.db",
        f"""create table users(id integer primary key, name, email);
        create table tickets(id integer primary key, user_id references users, body);
        create table replies(id integer primary key, ticket_id references tickets, body);
        insert into users values (1, "{NAME}", 'namesake@example.com'), (2, 'Other', 'other@example.com');
        insert into tickets values (1, 1, 'Late parcel'), (2, 2, 'Please ask {EMAIL} about it');
        insert into replies values (1, 1, 'On its way'), (2, 2, '{SECRET}')""",
    )
    scene = Scene(tmp_path, {"desk": store})
    execute(store, "update tickets set body = ''; update users set name = ''")
    assert scene.scan().findings == []


def test_a_declared_link_crosses_stores_and_a_misspelt_one_is_a_gap(tmp_path, shop):
    events = sqlite_store(
        tmp_path / "events.db", "create table clicks(who, page); insert into clicks values (7, 'a'), (6, 'b')"
    )
    link = {
        "store": "events",
        "table": "clicks",
        "column": "who",
        "parent_store": "shop",
        "parent_table": "users",
    }
    stores = {"shop": shop, "events": events}
    (gap,) = Scene(tmp_path, stores, links=[link | {"column": "whom"}]).before.gaps
    assert (gap.store, gap.reason) == ("events", "snapshot")
    assert "who" in gap.detail
    scene = Scene(tmp_path, stores, links=[link])
    execute(shop, f"{ERASE_USER}; {ERASE_REST}")
    assert scene.left() == {("clicks › who", "linked_row", 1)}


def test_an_exemption_keeps_a_linked_row(tmp_path, shop):
    exemption = {"store": "shop", "table": "orders", "columns": ["*"], "basis": "17(3)(b)", "approver": "DPO"}
    scene = Scene(tmp_path, {"shop": shop}, exemptions=[exemption | {"until": day(9)}])
    execute(shop, f"{ERASE_USER}; delete from items where order_id = 31")
    assert scene.left("retained") == {("orders › user_id", "linked_row", 1)}
    assert scene.left() == {("parcels › order_id", "linked_row", 1)}


def test_distinctive_keys_are_found_in_any_store_but_a_shared_one_is_nobodys(tmp_path):
    own, shared, product = UUIDS[:3]
    store = sqlite_store(
        tmp_path / "chat.db",
        f"""create table messages(user_id, thread_id, product_id);
        insert into messages values ('{ID}', '{own}', '{product}'), ('{ID}', '{shared}', null),
            ('{OTHER}', '{shared}', null)""",
    )
    files = {"trace.log": f"a\nslow thread {own}\nb {shared} {product}\n", f"audio/{own}.txt": "x"}
    scene = Scene(tmp_path, {"chat": store, "files": files_store(tmp_path, files)})
    execute(store, f"delete from messages where user_id = '{ID}'")
    assert scene.left() == {("trace.log", "linked_key", 1), ("audio/‹id›.txt › name", "linked_key", 1)}
    assert [f.lines for f in scene.report.findings if f.location == "trace.log"] == [[2]]


def test_forgetting_a_conversation_leaves_the_rest_of_the_person_alone(tmp_path):
    store = sqlite_store(
        tmp_path / "chat.db",
        f"""create table users(id integer primary key, email);
        create table threads(id text primary key, user_id references users);
        create table messages(id integer primary key, thread_id references threads,
            user_id references users, body);
        create table summaries(body);
        insert into users values (1, '{EMAIL}');
        insert into threads values ('{UUIDS[0]}', 1), ('{UUIDS[1]}', 1);
        insert into messages values (1, '{UUIDS[0]}', 1, '{SECRET}'),
            (2, '{UUIDS[1]}', 1, 'Another matter');
        insert into summaries values ('The user {SECRET}.')""",
    )
    scene = Scene(tmp_path, {"chat": store}, Request(id=UUIDS[0]))
    execute(store, f"delete from threads where id = '{UUIDS[0]}'; delete from messages where id = 1")
    assert scene.left() == {("summaries › body", "passage", 1)}
    execute(store, "delete from summaries")
    assert scene.scan().findings == []


@pytest.mark.parametrize(("module", "bound"), [(passes, "MOST_PASSES"), (reach, "MOST_RECORDS")])
def test_a_bound_that_was_hit_is_a_gap_of_every_later_scan(tmp_path, shop, monkeypatch, module, bound):
    monkeypatch.setattr(module, bound, 2)
    scene = Scene(tmp_path, {"shop": shop})
    execute(shop, f"{ERASE_USER}; {ERASE_REST}")
    (gap,) = scene.scan().gaps
    assert (scene.report.verdict, gap.reason, gap.requests) == ("incomplete", "snapshot", ["R1"])
    assert "stopped" in gap.detail
    scene.config["accepted_gaps"] = [
        {"store": "shop", "location": "*", "gap": "snapshot", "reason": "Looked"}
    ]
    assert scene.scan().verdict == "pass"


def test_postgres_keys_of_several_columns_and_schemas_are_followed(tmp_path, postgres):
    database = postgres.database(
        f"""create schema crm; create table crm.people(id uuid primary key, email text);
        create table carts(shop int, number int, person uuid references crm.people,
            primary key (shop, number));
        create table lines(shop int, number int, what text, foreign key (shop, number) references carts);
        insert into crm.people values ('{UUIDS[0]}', '{EMAIL}'), ('{UUIDS[1]}', 'other@example.com');
        insert into carts values (1, 2, '{UUIDS[0]}'), (2, 1, '{UUIDS[1]}'), (1, 1, '{UUIDS[1]}');
        insert into lines values (1, 2, 'tea'), (2, 1, 'tea'), (1, 1, 'tea')"""
    )
    scene = Scene(tmp_path, {"db": postgres.reader(database)})
    erase = f"delete from crm.people where id = '{UUIDS[0]}'; delete from carts where number = 2"
    postgres.execute(database, "set session_replication_role = replica", erase)
    assert scene.left() == {("public.lines › shop", "linked_row", 1)}


PEOPLE = f"""create table users(id integer primary key, email);
    insert into users values (1, '{EMAIL}'), (2, 'other@example.com'), (99, 'deleted@example.com');"""


def test_links_lead_through_a_customer_row_with_a_number_of_its_own(tmp_path):
    store = sqlite_store(
        tmp_path / "app.db",
        f"""{PEOPLE} create table customers(id integer primary key, user_id references users);
        create table orders(id integer primary key, customer_id references customers);
        insert into customers values (2, 1), (1, 2); insert into orders values (1, 1), (2, 2)""",
    )
    scene = Scene(tmp_path, {"app": store})
    execute(store, "delete from users where id = 1; delete from customers where id = 2")
    assert [(f.location, f.status, f.row_keys) for f in scene.scan().findings] == [
        ("orders › customer_id", "fail", ["2"])
    ]


def test_an_address_in_a_table_of_its_own_leads_to_its_user_but_an_address_book_does_not(tmp_path):
    store = sqlite_store(
        tmp_path / "app.db",
        f"""create table users(id integer primary key); insert into users values (1), (2);
        create table account_emailaddress(user_id references users, email);
        create table contacts(user_id references users, email); create table notes(user_id references users);
        insert into account_emailaddress values (1, '{EMAIL}'); insert into contacts values (2, '{EMAIL}');
        insert into notes values (1), (2)""",
    )
    scene = Scene(tmp_path, {"app": store})
    execute(store, "delete from users where id = 1; delete from account_emailaddress; delete from contacts")
    assert [(f.location, f.row_keys) for f in scene.scan().findings] == [("notes › user_id", ["1"])]


def test_a_row_set_to_null_fails_and_one_handed_to_a_placeholder_asks_for_review(tmp_path):
    store = sqlite_store(
        tmp_path / "app.db",
        f"""{PEOPLE} create table spots(id integer primary key, user_id references users, lat);
        create table notes(id integer primary key, user_id references users, body); create table cache(body);
        insert into spots values (1, 1, 5.1), (2, null, 5.1); insert into notes values (1, 1, '{SECRET}');
        insert into cache values ('{SECRET}')""",
    )
    scene = Scene(tmp_path, {"app": store})
    execute(
        store,
        "delete from users where id = 1; update spots set user_id = null; update notes set user_id = 99",
    )
    assert {(f.location, f.status, f.count) for f in scene.scan().findings} == {
        ("spots › id", "fail", 1),
        ("cache › body", "fail", 1),
        ("notes › id", "review", 1),
    }


def test_id_fields_are_links_also_into_a_table_made_later_and_a_renamed_store_is_a_gap(tmp_path):
    script = f"{PEOPLE} create table events(user_id); insert into events values (1), (2)"
    store = sqlite_store(tmp_path / "app.db", script, id_fields=["users.id", "*.user_id"])
    scene = Scene(tmp_path, {"app": store})
    execute(store, "delete from users where id = 1; alter table events rename to archive")
    assert scene.left() == {("archive › user_id", "linked_row", 1)}
    scene.config["stores"] = {"renamed": store}
    assert scene.scan().verdict == "incomplete"


def test_what_the_subject_only_founded_edited_or_viewed_and_others_replies_do_not_fail(tmp_path):
    store = sqlite_store(
        tmp_path / "app.db",
        f"""{PEOPLE} create table rooms(id integer primary key, created_by references users, title);
        create table room_members(room_id references rooms, user_id references users);
        create table pages(id integer primary key, last_edited_by_id references users, body);
        create table views(user_id references users, document_id); create table documents(id primary key);
        create table posts(id integer primary key, user_id references users);
        create table comments(post_id references posts, author_email);
        create table chats(user_id references users, thread_id); create table worker_log(thread_id);
        insert into rooms values (1, 1, 'The allotment'); insert into room_members values (1, 1), (1, 2);
        insert into pages values (1, 1, '{SECRET}'); insert into views values (1, '{UUIDS[0]}');
        insert into documents values ('{UUIDS[0]}'); insert into posts values (1, 1);
        insert into comments values (1, 'guest@example.com');
        insert into chats values (1, 5); insert into worker_log values (5)""",
    )
    scene = Scene(tmp_path, {"app": store})
    execute(
        store,
        """delete from users where id = 1; update rooms set created_by = null; delete from views;
        delete from room_members where user_id = 1; update pages set last_edited_by_id = null;
        delete from posts; delete from chats""",
    )
    assert scene.left() == set()


def test_chunks_and_other_systems_ids_are_followed_and_masked_in_paths(tmp_path):
    store = sqlite_store(
        tmp_path / "app.db",
        f"""create table users(id primary key, email, stripe_customer_id); create table chunks(id, body);
        create table documents(id primary key, user_id references users); create table charges(customer_id);
        insert into users values ('{UUIDS[0]}', '{EMAIL}', 'cus_N4x7Qb21Zk');
        insert into charges values ('cus_N4x7Qb21Zk');
        insert into documents values ('{UUIDS[1]}', '{UUIDS[0]}');
        insert into chunks values ('{UUIDS[1]}_0', '{SECRET}')""",
    )
    files = files_store(tmp_path, {f"{UUIDS[0]}/{SECRET.replace(' ', '_')}.txt": "x"})
    scene = Scene(tmp_path, {"app": store, "files": files})
    execute(store, "delete from users; delete from documents; delete from chunks")
    assert {location for location, _, _ in scene.left()} == {
        "charges › customer_id",
        "‹id›/ › name",
        "‹id›/‹text›.txt › name",
    }


@pytest.mark.parametrize(
    "writer", ["CSV", "CSV under a title", "JSON lines", "JSON, indented", "XML", "YAML"]
)
def test_a_linked_row_is_known_in_an_export_of_its_table(tmp_path, writer):
    theirs = {"id": 900, "kunden_id": 7, "reference": "ZK-2030-77120-A", "placed": "2030-01-02 10:11:12"}
    others = {"id": 901, "kunden_id": 8, "reference": "ZK-2030-55341-B", "placed": "2030-03-04 09:08:07"}
    shop = sqlite_store(
        tmp_path / "shop.db",
        "create table kunden(id integer primary key, email);"
        "create table orders(id integer primary key, kunden_id references kunden, reference, placed)",
        ("insert into kunden values (?, ?)", [(7, EMAIL), (8, "other@example.org")]),
        ("insert into orders values (?, ?, ?, ?)", [[*theirs.values()], [*others.values()]]),
    )
    exports = files_store(tmp_path, {"readme": "Exports"})
    scene = Scene(tmp_path, {"shop": shop, "exports": exports})
    execute(shop, "delete from orders where id = 900; delete from kunden where id = 7")
    files_store(tmp_path, {"orders.txt": TEXT_WRITERS[writer]([others])})
    assert scene.left() == set()
    files_store(tmp_path, {"orders.txt": TEXT_WRITERS[writer]([others, theirs])})
    assert [(location.split(" › ")[0], *rest) for location, *rest in scene.left()] == [
        ("orders.txt", "linked_row", 1)
    ]


@pytest.mark.parametrize(
    "field", ["Kundennummer", "id_client", "id_utilisateur", "用户ID", "klant_id", "id_usuário"]
)
def test_an_owner_is_known_in_other_languages(field):
    assert (role_of(field), role_of("bestellnummer")) == (FieldRole.OWNER, FieldRole.NONE)
