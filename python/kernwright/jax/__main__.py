"""Converts StableHLO, or what jax.export serializes, to MLIR that `kernwright run` reads."""

import argparse
import pathlib
import sys

from ..errors import Error
from .programs import convert


def main() -> None:
    parser = argparse.ArgumentParser("python -m kernwright.jax", description=__doc__)
    parser.add_argument("source", type=pathlib.Path)
    parser.add_argument("-o", "--output", type=pathlib.Path, help="by default, standard output")
    options = parser.parse_args()
    try:
        text = convert(options.source)
        if options.output:
            options.output.write_text(text, encoding="utf-8")
        else:
            print(text)
    except (Error, OSError) as error:
        sys.exit(str(error) if getattr(error, "file", None) else f"error: {error}")


if __name__ == "__main__":
    main()
