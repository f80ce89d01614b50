"""The element types, by their names in MLIR."""

import ml_dtypes
import numpy as np

DTYPES = {
    name: np.dtype(dtype)
    for name, dtype in {
        "i1": "?",
        "i8": "i1",
        "i16": "i2",
        "i32": "i4",
        "i64": "i8",
        "index": "i8",
        "f16": "f2",
        "bf16": ml_dtypes.bfloat16,
        "f32": "f4",
        "f64": "f8",
        "complex<f32>": "c8",
        "complex<f64>": "c16",
    }.items()
}
INTEGERS = ["i8", "i16", "i32", "i64"]
ODD_INTEGERS = ["i3", "i4", "i7", "i24", "i48"]  # no array or argument holds these
HALVES = ["f16", "bf16"]
FLOATS = [*HALVES, "f32", "f64"]
COMPLEX = ["complex<f32>", "complex<f64>"]

# Up to here, every whole number is representable.
EXACT_UP_TO = {"bf16": 2**8, "f16": 2**11, "f32": 2**24, "f64": 2**53}


def is_float(element):
    return element in FLOATS


def is_integer(element):
    return element[0] == "i"


def is_complex(element):
    return element in COMPLEX


def not_complex(element):
    return element not in COMPLEX


def is_real(element):
    """Whether it is a number that `arith` adds and multiplies."""
    return element != "i1" and not is_complex(element)


def is_sized(element):
    """The named operations of linalg take no index."""
    return is_real(element) and element != "index"


def part_of(element):
    return element.removeprefix("complex<").removesuffix(">")


def width(element):
    return 64 if element == "index" else int(element.lstrip("bfi"))


def limits(element):
    """The least and the greatest signed value."""
    return -(1 << width(element) - 1), (1 << width(element) - 1) - 1


def wrap(number, element):
    least, _ = limits(element)
    return (number - least) % (1 << width(element)) + least


def epsilon(element):
    return 2 / EXACT_UP_TO[part_of(element)]


def literal(number, element):
    if element == "i1":
        return "true" if number else "false"
    if is_integer(element):
        return str(wrap(int(number), element))
    if is_complex(element):
        return (
            f"({literal(number.real, part_of(element))}, {literal(number.imag, part_of(element))})"
        )
    with np.errstate(over="ignore"):
        rounded = np.array(number, np.float64).astype(DTYPES[element])
    text = repr(float(rounded))
    return text if "." in text else f"0x{rounded.tobytes()[::-1].hex().upper()}"
