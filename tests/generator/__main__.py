"""Tries generated programs against the interpreter. Run again, it goes on where it stopped."""

import argparse
import sys
import time
from pathlib import Path

from ..cli.conftest import BUILD
from .campaign import Campaign, summary
from .machine import TARGETS


def seed_range(text):
    first, _, count = text.partition(":")
    return range(int(first), int(first) + int(count or 1))


def main():
    parser = argparse.ArgumentParser("python -m tests.generator", description=__doc__)
    add = parser.add_argument
    add("seeds", type=seed_range, metavar="FIRST[:COUNT]")
    add("folder", type=Path, help="gets the failing cases, and the record of what has been tried")
    add("--mode", choices=TARGETS, default="cpu")
    add("--jobs", type=int, default=1)
    add("--seconds", type=float, default=float("inf"), help="stop after about this long")
    add("--points", type=int, help="the most in one operation; by default few, and seldom many")
    add("--family", help="draw on this module of the grammar alone, one statement a program")
    add("--no-shrink", action="store_true")
    add("--build", type=Path, default=BUILD, help="another build, to try in place of this one")
    options = parser.parse_args()

    build, shrinks = options.build.absolute(), not options.no_shrink
    campaign = Campaign(
        options.mode, build, options.folder, shrinks, options.points, options.family
    )
    lines, deadline = [], time.monotonic() + options.seconds
    for line in campaign.run(options.seeds, options.jobs):
        lines.append(line)
        for _, name, text in line["failures"]:
            print(f"{name}: {text[:160]}", flush=True)
        if time.monotonic() > deadline:
            break
    print(summary(lines))
    return any(line["failures"] for line in lines)


if __name__ == "__main__":
    sys.exit(main())
