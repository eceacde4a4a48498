import re

import pytest

from afterdelete.memory import store


@pytest.mark.parametrize("page", ["memory", "forgetting", "memory-langgraph"])
def test_the_first_example_of_a_page_prints_what_the_page_says(
    root, tmp_path, monkeypatch, capsys, model, page
):
    text = (root / f"docs/{page}.md").read_text()
    code, shown = re.search(r"(?s)```python\n(.*?)```\n\n```text\n(.*?)```", text).groups()
    monkeypatch.setattr(store, "LocalEmbedder", lambda: model)
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out == shown
