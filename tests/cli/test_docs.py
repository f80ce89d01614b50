"""Runs the snippets of each page, in order, in a folder that holds the examples.

```console       each "$ " line must succeed, and its output is not compared; but where an error is
                 shown, the line must fail with just that error
```python        the page's blocks are one script
```c             a whole program, linked with -lkernwright
any language     saved, if its first line is a comment that holds just a file's name
```text          not run: what a test cannot do, such as a debugger's session
"""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, kernwright, run

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?://|/\*|;|#) *([\w.-]+\.\w+)(?: \*/)?\n")
LINK = [f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lkernwright", "-lm"]


@pytest.fixture(autouse=True)
def desk(scratch, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(ROOT / "examples", ".", dirs_exist_ok=True)
    Path("build").symlink_to(BUILD)
    Path("include").symlink_to(ROOT / "include")
    folders = [BUILD / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))


def run_session(text):
    for step in re.split(r"^\$ ", text.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        command, _, shown = step.partition("\n")
        fails = ": error: " in shown
        done = run("bash", "-c", command, input="", status=int(fails))
        assert not fails or done.stderr == shown


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets(page):
    script = ""
    for language, text in FENCE.findall(page.read_text()):
        if named := FILE_NAME.match(text):
            Path(named[1]).write_text(text)
        elif language == "console":
            run_session(text)
        elif language == "python":
            script += text
        elif language == "c":
            run("gcc", "-Wall", "-Werror", "-xc", "-", "-o", "snippet", *LINK, input=text)
            run("./snippet")
        elif language in ("mlir", "llvm"):
            kernwright("run", "-", "--emit=llvm", input=text)
        else:
            assert language == "text", f"a block in '{language}' is neither run nor saved"
    if script:
        run(sys.executable, "-c", script)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_example_is_run_by_some_test():
    tests = "".join(
        p.read_text() for p in (ROOT / "tests").rglob("*") if p.suffix in (".py", ".txt")
    )
    for example in sorted((ROOT / "examples").glob("*.*")):
        if example.suffix == ".mlir":
            shapes = re.findall(
                r"<([?\dx]+)x", re.search(r"func.func.*?\)", example.read_text(), re.S)[0]
            )
            kernwright("run", example, *(f"--in=random:{s.replace('?', '64')}" for s in shapes))
        else:
            assert example.name in tests, f"no test runs {example.name}"
