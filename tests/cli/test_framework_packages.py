"""What the adapters say where their frameworks are missing or too old."""

import os
import sys

import pytest
from conftest import run

IMPORT = """import kernwright, sys
{}
try:
    import kernwright.{}
except ImportError as error:
    print(isinstance(error, kernwright.Error), error)
"""


@pytest.mark.parametrize("name", ["jax", "torch"])
def test_a_missing_framework_names_what_to_install(name):
    printed = run(sys.executable, "-c", IMPORT.format(f"sys.modules['{name}'] = None", name)).stdout
    assert printed.startswith(f"True kernwright.{name} needs {name} ")
    assert f'pip install "kernwright[{name}]"' in printed


@pytest.mark.parametrize(("name", "version"), [("jax", "0.4.30"), ("torch", "2.9.1+cpu")])
def test_an_old_framework_is_refused_with_its_version(name, version, tmp_path):
    (tmp_path / f"{name}.py").write_text(f"__version__ = '{version}'")
    first = f"sys.path.insert(0, {os.fspath(tmp_path)!r})"
    printed = run(sys.executable, "-c", IMPORT.format(first, name)).stdout
    assert f"or later, but has {version}. Run: pip install" in printed
