"""Generated programs on a Vulkan device, against the interpreter."""

import re
import sys
from pathlib import Path

import pytest
from conftest import BUILD, ROOT
from vulkan_checks import LACKS, SUITE_CACHE, device_types, validated  # noqa: F401

sys.path.append(str(ROOT))
from tests.generator.dice import MEDIUM
from tests.generator.grammar import generate
from tests.generator.machine import Machine, Settings, build_runner
from tests.generator.trial import try_batch

BATCHES = {
    "any": (range(60_000, 60_060), None, None),
    "scheduled": (range(61_000, 61_020), MEDIUM, None),
    "loops": (range(62_000, 62_015), None, "loops"),
}


@pytest.mark.parametrize("name", BATCHES)
def test_programs_agree_with_the_interpreter(name, tmp_path):
    seeds, budget, family = BATCHES[name]
    programs = [generate(seed, True, (), budget, family) for seed in seeds]
    folder = Path(SUITE_CACHE or tmp_path, name)  # which is part of a compile's key
    folder.mkdir(parents=True, exist_ok=True)
    machine = Machine(BUILD, build_runner("vulkan", BUILD, tmp_path), folder, caches=True)
    failures = try_batch(machine, programs, Settings(("-O0", "--device=vulkan"), 1, ()))

    lacks_types = len(device_types()) < 8
    refused = {p for p, f in failures.items() if lacks_types and re.search(LACKS, f.text)}
    assert {p.name: failure for p, failure in failures.items() if p not in refused} == {}
    assert len(refused) < len(programs) * 0.8
