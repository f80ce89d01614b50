"""The compiler names operations in strings, where a typo would compile and never match."""

import re

from conftest import LLVM, ROOT
from test_operations import registered_operations

# Comments and includes are matched so that their quotes are passed over.
TOKENS = re.compile(r"""/\*.*?\*/|#include[^\n]*|'(?:\\.|.)'|"((?:[^"\\\n]|\\.)*)\"""", re.S)
DOTTED = re.compile(r"(?<![\w#!.@%/-])[a-z]\w+\.[\w.]*[%*]?")
FILE = re.compile(r".*\.(c|h|cpp|mlir|lld|onnx|so(\.\d+)?)|libkernwright\.")

# MLIR 22 does not know these; test_hlo.py runs each of their operations.
FOREIGN_DIALECTS = "chlo.", "sdy.", "stablehlo.", "tm_tensor.", "vhlo."

# Attributes, metadata, symbols, a prefix and versions.
OTHER_NAMES = {
    "bufferization.access",
    "bufferization.writable",
    "gpu.container_module",
    "llvm.bareptr",
    "llvm.dbg.cu",
    "llvm.global_ctors",
    "llvm.loop",
    "llvm.noalias",
    "shape.lib",
    "spirv.Atomic",
    "spirv.entry_point_abi",
    "spirv.target_env",
    "transform.with_named_sequence",
    "v1.3",
    "v1.6",
}


def llvm_intrinsics():
    headers = (LLVM / "include/llvm/IR").glob("Intrinsic*")
    return {name for file in headers for name in re.findall(r"// (llvm\.[\w.]+)", file.read_text())}


def unknown_names(text, known):
    """A name that ends in a dot, a * or a format is the start of several."""
    # The first column of the parser's table of renamed operations is meant to be unknown.
    text = re.sub(
        r"renamed_operations\[\] = .*?};",
        lambda m: re.sub(r'\{"[^"]*"', "", m[0]),
        text,
        flags=re.S,
    )
    names = {name for literal in TOKENS.findall(text) for name in DOTTED.findall(literal)}
    return {
        name
        for name in names - known - OTHER_NAMES - {"std."}
        if not name.startswith(("kw.", "kernwright.", *FOREIGN_DIALECTS))
        and not FILE.fullmatch(name)
        and not (name[-1] in ".%*" and any(each.startswith(name.rstrip("%*")) for each in known))
    }


def test_every_name_is_an_operation_or_an_intrinsic():
    known = registered_operations() | llvm_intrinsics()
    sample = 'kw_op_is(op, "arith.addi arith.adi arth. scf."); /* "x.y" */'
    assert unknown_names(sample, known) == {"arith.adi", "arth."}
    files = sorted((ROOT / "src/compiler").rglob("*.[ch]"))
    found = {str(file): unknown_names(file.read_text(), known) for file in files}
    assert not {name: typos for name, typos in found.items() if typos}
