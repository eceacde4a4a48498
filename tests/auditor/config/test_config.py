import pytest

from afterdelete.auditor import InputError
from afterdelete.auditor.config.file import read_config
from afterdelete.auditor.config.store_urls import store_tables

from support.stores import notes_store

FILES = '[stores.a]\nkind = "files"\npath = "logs"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, only=()):
        (tmp_path / "afterdelete.toml").write_text(text)
        return read_config(tmp_path / "afterdelete.toml", only)

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "there is no store"),
        ("[stores.a\n", "not valid TOML: Expected ']' at the end of a table declaration (at line 1"),
        (FILES.replace("stores", "store"), "store: unknown key. Did you mean 'stores'?"),
        (FILES + "id_field = []", "stores.a.id_field: unknown key. Did you mean 'id_fields'?"),
        (FILES.replace("path", "pth"), "stores.a.pth: unknown key. Did you mean 'path'?"),
        (FILES + 'password = "hunter22"', "stores.a.password: unknown key. Use one of:"),
        (FILES.replace("files", "file"), "stores.a.kind: unknown kind. Did you mean 'files'?"),
        ('[stores.a]\npath = "x"', "stores.a.kind: this key is missing"),
        ('[stores.a]\nkind = "sql"', "stores.a.url: this key is missing"),
        ('[stores.a]\nkind = "sql"\nurl = "u:hunter22@host"', "stores.a.url: write a SQLAlchemy URL"),
        ('[stores.a]\nkind = "sql"\nurl = "sqlite://"', "stores.a.url: name a file"),
        ('[stores.a]\nkind = "s3"\nurl = "bucket"', "stores.a.url: write it as s3://"),
        ('[stores.a]\nkind = "chroma"', "stores.a: give either `path`"),
        (FILES + 'exclude = "*.log"', "stores.a.exclude: write a list"),
        (FILES + "max_connections = 0", "stores.a.max_connections: Input should be greater"),
        (FILES + 'id_paths = ["a/*"]', "stores.a.id_paths: write {id} once"),
        (FILES.replace("logs", ""), "stores.a.path: this must not be empty"),
        (
            FILES.replace("logs", "${UNSET_FOR_THIS_TEST}"),
            "stores.a.path: the variable UNSET_FOR_THIS_TEST is not set",
        ),
        ('phone_region = "UK"\n' + FILES, "phone_region: write a country's two-letter code"),
        (
            FILES + '[[accepted_gaps]]\nstore = "a"\nlocation = "*"\ngap = "image"\nreason = " "',
            "accepted_gaps[1].reason",
        ),
        (
            FILES + '[[accepted_gaps]]\nstore = "b"\nlocation = "*"\ngap = "image"\nreason = "r"',
            "no such store",
        ),
        (FILES + "[rules]\nttl = 1", "rules: write a list"),
    ],
)
def test_a_wrong_config_is_refused_with_the_file_the_key_and_the_fix(load, text, message):
    with pytest.raises(InputError) as raised:
        load(text)
    assert message in str(raised.value)
    assert "afterdelete.toml: " in str(raised.value)
    assert "hunter22" not in str(raised.value)


def test_paths_are_relative_to_the_file(load, tmp_path):
    config = load(FILES + '[stores.b]\nkind = "sql"\nurl = "sqlite:///app.db?timeout=5"\nlayer = "crm"')
    assert [store.options.local_path() for store in config.stores] == [tmp_path / "logs", tmp_path / "app.db"]
    assert [store.layer for store in config.stores] == ["files", "crm"]


def test_a_password_from_a_variable_is_escaped_and_known_as_a_secret(load, monkeypatch):
    monkeypatch.setenv("PW", "in@vent/ed")
    config = load('[stores.a]\nkind = "sql"\nurl = "postgresql://u:${PW}@127.0.0.1/$${db}"')
    assert config.stores[0].options.url == "postgresql://u:in%40vent%2Fed@127.0.0.1/${db}"
    assert "in@vent/ed" in config.secrets
    assert "vent" not in repr(config) + config.stores[0].source


def test_only_the_chosen_stores_need_their_variables(load):
    text = FILES + '[stores.crm]\nkind = "sql"\nurl = "${UNSET_FOR_THIS_TEST}"'
    assert load(text, ["a"]).left_out == ["crm"]
    with pytest.raises(InputError, match="Did you mean 'crm'"):
        load(text, ["crms"])


def test_a_connector_of_another_interface_version_is_refused(load, install_connector, tmp_path):
    (tmp_path / "from_the_future.py").write_text("class Future:\n    interface_version = 2\n")
    install_connector("future", "from_the_future:Future", tmp_path)
    with pytest.raises(InputError, match="interface version 2"):
        load('[stores.a]\nkind = "future"')


def test_the_kind_of_a_store_follows_from_its_url(tmp_path):
    notes_store(tmp_path)
    (tmp_path / "c").mkdir()
    (tmp_path / "c/chroma.sqlite3").touch()
    urls = [
        f"{tmp_path}/app.db",
        "mysql://h/d",
        "s3://b",
        f"{tmp_path}/c",
        "http://127.0.0.1:1",
        str(tmp_path),
    ]
    assert list(store_tables(urls)) == ["sql", "sql2", "s3", "chroma", "chroma2", "files"]
