"""Seeded random MLIR programs, compiled, run and held to the interpreter.

    grammar/ ──> program ──> machine: compile a batch, run it in runner.c ──> oracle ──> shrink
                    └──────> the interpreter ─────────────────────────────────┘

A program has one right answer, to the bit: it has no undefined behaviour, and a sum that may be
reordered gets only whole numbers too small to round. What cannot be exact, such as `exp`, is
returned at once with a tolerance and feeds nothing else.

`python -m tests.generator --help`, from the project's root, describes campaigns.
"""
