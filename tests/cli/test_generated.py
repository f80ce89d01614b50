"""A seeded minute of generated programs against the interpreter, and the generator's own parts."""

import platform
import sys

import pytest
from conftest import BUILD, ROOT

sys.path.append(str(ROOT))
from tests.generator.campaign import Campaign, summary
from tests.generator.dice import HUGE, LARGE, MEDIUM
from tests.generator.grammar import generate
from tests.generator.grammar.rules import RULES
from tests.generator.machine import Machine, Settings, build_runner
from tests.generator.shrink import shrink
from tests.generator.trial import try_batch

RARE = "front_ends", "hlo", "idioms", "images", "models", "parts", "products", "tasks", "weights"
CAMPAIGNS = {
    "any": ("cpu", range(1200), None),
    "sparse": ("cpu", range(2100, 2150), None),
    "scheduled": ("cpu", range(10_000, 10_150), MEDIUM),
    "packed": ("cpu", range(20_040, 20_060), LARGE),
    "threaded": ("cpu", range(30_046, 30_054), HUGE),
    "loops": ("cpu", range(80_000, 80_100), None, "loops"),
    "algorithms": ("cpu", range(90_000, 90_030), None, "algorithms"),
    **{family: ("cpu", range(100_000, 100_040), None, family) for family in RARE},
    "verify": ("verify", range(40_000, 40_030), None),
    "valgrind": ("valgrind", range(50_000, 50_050), None),
}
if platform.machine() != "aarch64":
    CAMPAIGNS["aarch64"] = ("aarch64", range(70_025, 70_075), MEDIUM)


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_programs_agree_with_the_interpreter(name, tmp_path):
    mode, seeds, *choices = CAMPAIGNS[name]
    lines = list(Campaign(mode, BUILD, tmp_path, True, *choices).run(seeds))
    assert summary(lines) == f"{len(seeds)} programs, 0 failed", f"the cases are in {tmp_path}"


def test_a_seed_gives_one_program_and_every_rule_is_reached():
    programs = [
        generate(seed, dialects=["tosa", "sparse"] * (seed % 4 == 0)) for seed in range(4000)
    ]
    families = sorted({rule.family for rule in RULES})
    programs += [generate(seed, family=family) for family in families for seed in range(30)]
    reached = {statement.rule for program in programs for statement in program.statements}
    assert reached == {rule.write.__name__ for rule in RULES}
    assert generate(7).text() == programs[7].text()


class Miscompiling(Machine):
    def compile(self, text, entries, settings):
        return super().compile(text.replace("arith.subi", "arith.addi"), entries, settings)


def test_a_miscompile_is_found_and_shrunk(tmp_path):
    machine = Miscompiling(BUILD, build_runner("cpu", BUILD, tmp_path), tmp_path)
    settings = Settings(("-O0",), 1, ())

    def is_wrong(program):
        failure = try_batch(machine, [program], settings).get(program)
        return failure and failure.kind == "wrong"

    programs = (generate(seed) for seed in range(1000))
    long = (p for p in programs if "arith.subi" in p.text() and len(p.statements) > 3)
    program = next(filter(is_wrong, long))
    small = shrink(program, is_wrong)
    assert is_wrong(small)
    assert len(small.statements) <= len(program.statements) / 2
