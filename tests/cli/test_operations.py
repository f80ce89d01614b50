"""Every operation of the dialects that the manual lists is run, or is refused by name.

The programs are in tests/operations, operation_tables.py and tosa_cases.py. A file's sections are
apart by `// -----`, and may start with these, whose values are NumPy's with `;` between:

    // in: ...       @main's arguments
    // want: ...     its results and then its memrefs, from the operations' documentation
    // prints: ...   a part of what it prints
    // fails: ...    a part of the error that ends the call
    // on: ...       vulkan, aarch64, or a CPU's feature and the instructions that must appear

With no `want`, `prints` or `fails`, each public function must agree with the interpreter.

Two things are only compiled: an instruction that this CPU lacks, and in llvm.mlir the traps,
the handler of exceptions and a coroutine's cleanup.
"""

import ast
import ctypes
import re
from pathlib import Path

import kernwright
import numpy as np
import operation_tables as tables
import pytest
import test_tosa
from conftest import INPUTS, LLVM, ROOT, engine_sources, run
from numpy.testing import assert_allclose, assert_array_equal
from operation_refusals import REFUSALS
from operation_tables import Program
from test_vulkan_devices import lowered_by_mlir
from tosa_cases import GROUPS

ARM = "-mtriple=aarch64-linux-gnu -mattr=+sve2,+i8mm,+bf16,+dotprod"
SIGNATURE = re.compile(r"^func\.func @(\w+)\((.*?)\)(?: -> \(?(.*?)\)?)? \{$", re.M)


def read_section(text):
    def said(key):
        return "".join(re.findall(rf"^// {key}: (.*)", text, re.M))

    def values(key):
        return tuple(eval(part, vars(np) | {"_": None}) for part in said(key).split(";") if part)

    return Program(
        text, values("in"), values("want"), said("on") or "cpu", said("prints"), said("fails")
    )


def all_programs():
    """Lists of programs, by name. Those of one list are compiled together."""
    groups = {}
    for file in sorted((ROOT / "tests/operations").glob("*.mlir")):
        for number, text in enumerate(file.read_text().split("// -----\n")):
            groups[f"{file.stem}-{number}"] = [read_section(text)]
    for table in tables.COMPARED:
        for source in table():
            groups[f"{table.__name__}-{SIGNATURE.search(source)[1]}"] = [Program(source)]
    for table in tables.COMPUTED:
        for program in table():
            groups.setdefault(f"{table.__name__}-{program.on.split()[0]}", []).append(program)
    return groups


PROGRAMS = all_programs()


def as_tensor(type_):
    return re.sub(r"[][]", "", type_.replace("vector<", "tensor<"))


def origin(vector):
    return ", ".join(["%c0"] * len(re.findall(r"\d]?x", vector)))


def with_tensors(match):
    """An entry takes no vectors, so a function that has them is called by one that has tensors."""
    name, parameters, results = match.groups("")
    if "vector<" not in parameters + results:
        return match[0]
    types = [parameter.split(": ")[1] for parameter in parameters.split(", ") if parameter]
    results = results.split(", ") if results else []
    lines, given, taken = ["%c0 = arith.constant 0 : index"], [], []
    for i, t in enumerate(types):
        given.append(f"%v{i}" if "vector" in t else f"%a{i}")
        if "vector" in t:
            lines.append(f"%p{i} = ub.poison : {t.rsplit('x', 1)[1][:-1]}")
            lines.append(
                f"%v{i} = vector.transfer_read %a{i}[{origin(t)}], %p{i} : {as_tensor(t)}, {t}"
            )
    call = (
        f"call @{name}_vectors({', '.join(given)}) : ({', '.join(types)}) -> ({', '.join(results)})"
    )
    lines.append(f"%r:{len(results)} = {call}" if results else call)
    for i, t in enumerate(results):
        taken.append(f"%t{i}" if "vector" in t else f"%r#{i}")
        if "vector" in t:
            lines.append(f"%e{i} = tensor.empty() : {as_tensor(t)}")
            lines.append(
                f"%t{i} = vector.transfer_write %r#{i}, %e{i}[{origin(t)}] : {t}, {as_tensor(t)}"
            )
    outer = ", ".join(map(as_tensor, results))
    lines.append(f"return {', '.join(taken)} : {outer}" if results else "return")
    parameters = ", ".join(f"%a{i}: {as_tensor(t)}" for i, t in enumerate(types))
    inner = match[0].replace(f"@{name}", f"private @{name}_vectors")
    return f"func.func @{name}({parameters}) -> ({outer}) {{ {' '.join(lines)} }} {inner}"


def small_value(type_, random):
    """No zero, and nothing large, so that every function runs to its end."""
    *sizes, element = (
        re.sub(r"^(tensor|memref)<|>$", "", type_)
        .replace("index", "i64")
        .replace("complex", "c")
        .split("x")
    )
    shape = [int(size) for size in sizes]
    numbers = random.integers(1, 9, shape) * random.choice([-1, 1], shape)
    if element.startswith("c"):
        return complex(numbers / 4, random.integers(1, 9) / 4)
    value = numbers > 0 if element == "i1" else numbers / (4 if element[0] == "f" else 1)
    value = np.asarray(value).astype(
        f"{element[0]}{int(element[1:]) // 8}" if element != "i1" else bool
    )
    return value if "<" in type_ else value.item()


def compare_with_interpreter(source):
    names = [match[1] for match in SIGNATURE.finditer(source)]
    source, random = SIGNATURE.sub(with_tensors, source), np.random.default_rng(0)
    reference = kernwright.compile(source, interpret=True)
    for name in names:
        arguments = [small_value(type_, random) for type_ in reference[name].arguments]
        reference[name](*arguments)  # failing in both would count as agreement
        for given in arguments, None:
            verdict = kernwright.verify(source, given, entries=[name], calls=4)
            assert verdict.agrees, verdict.report


@pytest.fixture(scope="module")
def emulate(tmp_path_factory):
    program = tmp_path_factory.mktemp("aarch64") / "runner"
    flags, files = engine_sources()
    run("aarch64-linux-gnu-gcc", *flags, "-o", program, INPUTS / "bare_runner.c", *files, "-lm")

    def call(name, arguments):
        words = []
        for i, argument in enumerate(arguments):
            np.save(f"{i}.npy", argument)
            words.append(f"{i}.npy" if np.ndim(argument) else argument)
        emulator = ["qemu-aarch64", "-cpu", "max,sve128=on", "-L", "/usr/aarch64-linux-gnu"]
        printed = run(*emulator, program, "a.so", name, *words).stdout
        lists = printed.replace("true", "True").replace("false", "False").replace(",\n", ",")
        return [np.array(ast.literal_eval(line)) for line in lists.splitlines()]

    return call


def call_here(function, arguments):
    arguments = [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]
    results = function(*arguments)
    results = results if isinstance(results, tuple) else () if results is None else (results,)
    buffers = [
        a for a, type_ in zip(arguments, function.arguments, strict=True) if "memref" in type_
    ]
    return [*results, *buffers]


def assert_wanted(got, program):
    what = program.source[:400]
    assert len(got) >= len(program.wanted), what
    for value, wanted in zip(map(np.asarray, got), program.wanted, strict=False):
        if wanted is None:
            continue
        wanted = np.asarray(wanted)
        assert value.shape == wanted.shape, what
        if value.dtype.kind in "fV":
            assert_allclose(value.astype(float), wanted.astype(float), 1e-6, err_msg=what)
        else:  # a signless result is read as signed
            bits = wanted.view(f"i{wanted.itemsize}") if wanted.dtype.kind == "u" else wanted
            assert_array_equal(value, bits, what)


def prepare(source, on, request):
    """A way to call the source's functions by name, or None if this CPU cannot."""
    if on[0] == "aarch64":
        Path("a.so").write_bytes(kernwright.emit(source, "shared", target=ARM))
        return request.getfixturevalue("emulate")
    if on[0] in ("cpu", "vulkan"):
        module = kernwright.compile(source, device=on[0])
    else:
        cpu = "aarch64-linux-gnu" if on[0] == "sme2" else "x86_64-linux-gnu -mcpu=skylake-avx512"
        target = f"-mtriple={cpu} -mattr=+{on[0]}"
        assembly = kernwright.emit(source, "asm", target=target).decode()
        assert all(instruction in assembly for instruction in on[1:])
        if f"+{on[0]}" not in kernwright.compile("func.func @f() { return }").features:
            return None
        module = kernwright.compile(source)
    return lambda name, arguments: call_here(module[name], arguments)


@pytest.mark.parametrize("group", PROGRAMS)
def test_operations_do_what_they_should(group, request, capfd):
    programs = PROGRAMS[group]
    if not (programs[0].wanted or programs[0].prints or programs[0].fails):
        compare_with_interpreter(programs[0].source)
        return
    names = [f"main{i or ''}" for i in range(len(programs))]
    source = "".join(
        p.source.replace("@main", f"@{n}") for p, n in zip(programs, names, strict=True)
    )
    on = list(dict.fromkeys(word for program in programs for word in program.on.split()))
    call = prepare(SIGNATURE.sub(with_tensors, source), on, request)
    for name, program in zip(names, programs if call else [], strict=False):
        if program.fails:
            with pytest.raises(kernwright.Error, match=re.escape(program.fails)):
                call(name, program.arguments)
        else:
            assert_wanted(call(name, program.arguments), program)
            ctypes.CDLL(None).fflush(None)
            assert program.prints in capfd.readouterr().out


@pytest.mark.parametrize("names", REFUSALS)
def test_the_others_are_refused_by_name(names):
    name, (source, device) = names.split()[0], REFUSALS[names]
    with pytest.raises(kernwright.errors.UnsupportedError) as refusal:
        kernwright.compile(source, device=device)
    assert name in refusal.value.message
    assert "; " in refusal.value.message, "it must say what to do"
    assert name in source.splitlines()[refusal.value.line - 1]


def operations_in(sources):
    flags = ["--split-input-file", "--mlir-print-op-generic"]
    generic = run(LLVM / "bin/mlir-opt", *flags, input="\n// -----\n".join(sources)).stdout
    return set(re.findall(r'"(\w+\.[\w.]+)"\(', generic))


def registered_operations():
    """TableGen declares a class for each operation. These two are written by hand."""
    names = {"affine.dma_start", "affine.dma_wait"}
    for header in (LLVM / "include/mlir").rglob("*.h.inc"):
        names.update(
            re.findall(r'getOperationName\(\) \{\s*return [:\w]+\("([\w.]+)"', header.read_text())
        )
    return names


def test_no_operation_of_the_manual_is_left_out():
    table = (
        (ROOT / "docs/compiler.md").read_text().split("| Level | Dialects |")[1].split("\n\n")[0]
    )
    dialects = set(re.findall(r"`(\w+)`", table))
    listed = {name for name in registered_operations() if name.split(".")[0] in dialects}
    assert {name.split(".")[0] for name in listed} == dialects

    sources = [program.source for programs in PROGRAMS.values() for program in programs]
    cases = {case.name: case for group in GROUPS.values() for case in group}
    sources += [test_tosa.function("f", case, "dynamic") for case in cases.values()]
    sources.append(Path(lowered_by_mlir("%c4")).read_text())  # for gpu.binary
    refused = {name for names in REFUSALS for name in names.split()}
    assert refused <= operations_in(source for source, _ in REFUSALS.values())
    assert sorted(listed - operations_in(sources) - refused) == []
