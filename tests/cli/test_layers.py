"""The shape of src/: folders depend one way and stay small, and a type's name has one meaning."""

import collections
import graphlib
import itertools
import re

import pytest
from conftest import ROOT

SRC = ROOT / "src"
SOURCES = {
    path.relative_to(SRC): path.read_text()
    for path in SRC.rglob("*")
    if path.suffix in (".c", ".h", ".cpp")
}
MOST_FILES = 26

# Folders whose inner folders must depend one way too.
LAYERED = {"compiler", "compiler/cpu", "compiler/gpu"}


def layer_of(parts):
    layer, *inner = parts[:-1]
    while inner and layer in LAYERED:
        layer += "/" + inner.pop(0)
    return layer


def includes_of_layers():
    includes = collections.defaultdict(dict)
    for path, text in SOURCES.items():
        for header in re.findall(r'^#include "(\w+/.*)"', text, re.MULTILINE):
            includes[layer_of(path.parts)][layer_of(header.split("/"))] = f"{path}: {header}"
    return includes


def test_folders_depend_one_way():
    includes = includes_of_layers()
    graph = {folder: set(others) - {folder} for folder, others in includes.items()}
    try:
        order = list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        steps = [includes[user][used] for used, user in itertools.pairwise(cycle)]
        raise AssertionError(f"these includes form a cycle: {steps}") from None
    assert order[0] == "base"


@pytest.mark.parametrize(
    ("user", "barred"),
    [
        ("graph", "compiler/(plan|cpu|gpu)|target"),
        ("plan", "compiler/[cg]pu"),
        ("gpu", "compiler/cpu"),
    ],
)
def test_graph_plan_and_emitters_keep_apart(user, barred):
    includes = includes_of_layers()
    layers = [used for layer, used in includes.items() if layer.startswith(f"compiler/{user}")]
    assert layers
    assert [
        step for used in layers for layer, step in used.items() if re.match(barred, layer)
    ] == []


def test_folders_are_small():
    sizes = collections.Counter(path.parent for path in SOURCES)
    assert {str(folder): size for folder, size in sizes.items() if size > MOST_FILES} == {}


def test_a_type_is_defined_once():
    headers = SOURCES | {path: path.read_text() for path in (ROOT / "include").rglob("*.h")}
    homes = collections.defaultdict(list)
    for path, text in headers.items():
        for name in re.findall(r"\b(?:struct|union|enum) (kw_\w+) \{", text):
            homes[name].append(str(path))
    assert len(homes) > 100
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
