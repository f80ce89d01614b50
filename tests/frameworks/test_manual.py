"""The manual's scripts that need a framework. They have names, so cli/test_docs.py skips them."""

import pathlib
import re
import runpy

import pytest

DOCS = pathlib.Path(__file__).parents[2] / "docs"
SCRIPTS = {
    name: text
    for page in ("tutorial.md", "frameworks.md")
    for text, name in re.findall(
        r"```python\n(# (\w+\.py)\n.*?)```", (DOCS / page).read_text(), re.S
    )
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pathlib.Path(name).write_text(SCRIPTS[name])
    runpy.run_path(name, run_name="__main__")
