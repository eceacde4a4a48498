import pytest
from jinja2 import DictLoader, Environment

from afterdelete.reports import compiled_templates


@pytest.fixture
def render(tmp_path, monkeypatch):
    """As a new process would. It returns the text, and whether the template had to be compiled."""
    (tmp_path / "__pycache__").mkdir()
    monkeypatch.setattr(compiled_templates, "_PACKAGE", tmp_path)
    monkeypatch.setattr("sys.dont_write_bytecode", False)

    def render(source="{{ 1 + 1 }}"):
        environment = Environment(
            loader=DictLoader({"page": source}), bytecode_cache=compiled_templates._Compiled()
        )
        compiled, compile = [], environment.compile
        environment.compile = lambda *arguments: compiled.append(True) or compile(*arguments)
        return environment.get_template("page").render(), bool(compiled)

    return render


def test_a_template_is_compiled_again_only_if_it_or_the_package_has_changed(render, tmp_path):
    assert [render(), render(), render("3")] == [("2", True), ("2", False), ("3", True)]
    (tmp_path / "filters.py").write_text("changed = True")
    assert render("3") == ("3", True)


@pytest.mark.parametrize("kept", [0, 9, 40, -5])
def test_a_damaged_file_is_replaced(render, tmp_path, kept):
    render()
    (file,) = (tmp_path / "__pycache__").iterdir()
    file.write_bytes(file.read_bytes()[:kept])
    assert [render(), render()] == [("2", True), ("2", False)]


def test_nothing_is_written_where_python_writes_no_bytecode(render, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    assert (render(), list((tmp_path / "__pycache__").iterdir())) == (("2", True), [])
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    (tmp_path / "__pycache__").rmdir()
    assert render() == ("2", True)
