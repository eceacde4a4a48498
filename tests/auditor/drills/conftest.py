import pytest

from support.tiny_app import App


@pytest.fixture
def app(tmp_path):
    app = App(tmp_path / "app.db")
    app.store["id_fields"] = ["users.id", "*.user_id"]
    return app
