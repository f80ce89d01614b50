"""Weights: supplied by name or held by the source, kept out of the code, packed once and cached."""

import json
import os
import pickle
import pty
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import kernwright as kw
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from conftest import BUILD, LLVM, ROOT, call, kernwright, run, slow_source
from kernwright import errors
from numpy.testing import assert_allclose, assert_array_equal
from safetensors_files import encode, save

K, N = 384, 700  # just over the 1 MiB from which packed weights are cached
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((5, K), np.float32)
W_TYPE = f"tensor<{N}x{K}xf32>"


def draw():
    return {
        "fc.weight": RANDOM.standard_normal((N, K), np.float32),
        "fc.variance": RANDOM.uniform(1, 2, N).astype(np.float32),
        "fc.bias": RANDOM.standard_normal(N, np.float32),
    }


def expected(weights):
    product = X.astype(np.float64) @ weights["fc.weight"].T
    return product / np.sqrt(weights["fc.variance"]) + weights["fc.bias"]


def layer(head, weight, tail=""):
    """The weight is packed, the variance is worked on once, and the bias is read as it is."""
    return f"""!W = {W_TYPE}
!V = tensor<{N}xf32>
!Y = tensor<5x{N}xf32>
{head}
ml_program.global private @fc.variance(#ml_program.extern<!V>) : !V
ml_program.global private @fc.bias(#ml_program.extern<!V>) : !V
func.func @main(%x: tensor<5x{K}xf32>) -> !Y {{
  {weight}
  %v = ml_program.global_load_const @fc.variance : !V
  %b = ml_program.global_load_const @fc.bias : !V
  %scale = math.rsqrt %v : !V
  %et = tensor.empty() : tensor<{K}x{N}xf32>
  %t = linalg.transpose ins(%w : !W) outs(%et : tensor<{K}x{N}xf32>) permutation = [1, 0]
  %zero = arith.constant dense<0.0> : !Y
  %p = linalg.matmul ins(%x, %t : tensor<5x{K}xf32>, tensor<{K}x{N}xf32>) outs(%zero : !Y) -> !Y
  %scales = linalg.broadcast ins(%scale : !V) outs(%zero : !Y) dimensions = [0]
  %biases = linalg.broadcast ins(%b : !V) outs(%zero : !Y) dimensions = [0]
  %scaled = arith.mulf %p, %scales : !Y
  %y = arith.addf %scaled, %biases : !Y
  return %y : !Y
}}
{tail}"""


LOAD = "%w = ml_program.global_load_const @fc.weight : !W"
MODEL = layer("ml_program.global private @fc.weight(#ml_program.extern<!W>) : !W", LOAD)
FIRST, SECOND = draw(), draw()
REST = {name: array for name, array in FIRST.items() if name != "fc.weight"}


def check(result, weights):
    assert_allclose(result, expected(weights), atol=1e-3)


def entries(extension):
    return sorted(Path("cache").rglob(f"*.{extension}"))


def hex_of(array):
    return f'dense<"0x{array.tobytes().hex()}">'


def decimal_of(array):
    if array.ndim > 1:
        return "[" + ",\n".join(map(decimal_of, array)) + "]"
    return "[" + ", ".join(f"{number:.8e}" for number in array.tolist()) + "]"


def embedded(form):
    w = FIRST["fc.weight"]
    blob = f'{{-# dialect_resources: {{builtin: {{w: "0x04000000{w.tobytes().hex()}"}}}} #-}}'
    memref = f"memref<{N}x{K}xf32>"
    match form:
        case "hex":
            return layer("", f"%w = arith.constant {hex_of(w)} : !W")
        case "decimal":
            return layer("", f"%w = arith.constant dense<{decimal_of(w)}> : !W")
        case "resource":
            return layer("", "%w = arith.constant dense_resource<w> : !W", blob)
        case "tosa":
            return layer("", f'%w = "tosa.const"() {{values = {hex_of(w)} : !W}} : () -> !W')
        case "ml_program":
            return layer(f"ml_program.global private @fc.weight({hex_of(w)} : !W) : !W", LOAD)
        case "memref":
            return layer(
                f'memref.global "private" constant @w : {memref} = {hex_of(w)}',
                f"%m = memref.get_global @w : {memref}\n"
                f"%w = bufferization.to_tensor %m restrict : {memref} to !W",
            )
    Path("text.mlir").write_text(embedded(form.removesuffix(" bytecode")))
    run(LLVM / "bin/mlir-opt", "text.mlir", "--emit-bytecode", "-o", "bytes.mlirbc")
    return Path("bytes.mlirbc").read_bytes()


FORMS = ["hex", "decimal", "resource", "tosa", "ml_program", "memref"]


@pytest.mark.parametrize("form", [*FORMS, "hex bytecode", "resource bytecode"])
def test_a_large_constant_is_not_code(form):
    source = embedded(form)
    check(kw.compile(source, weights=REST).main(X), FIRST)
    assert len(kw.emit(source, "llvm")) < 200_000


def test_new_weights_need_no_compile():
    save("a.safetensors", FIRST)
    save("b.safetensors", SECOND)
    check(call(MODEL, X, flags=["--weights", "a.safetensors"]), FIRST)
    objects = entries("so")
    check(call(MODEL, X, flags=["--weights", "b.safetensors"]), SECOND)
    assert entries("so") == objects
    assert len(entries("weights")) == 2


def test_packed_weights_are_mapped_from_one_file():
    save("a.safetensors", FIRST)
    modules = [kw.compile(MODEL, weights="a.safetensors") for _ in range(2)]
    (entry,) = entries("weights")
    assert entry.stat().st_size < 1.2 * FIRST["fc.weight"].nbytes
    assert Path("/proc/self/maps").read_text().count(entry.name) == len(modules)
    assert "is done once" in kw.emit(MODEL, "plan").decode()


def test_a_printed_stage_compiles_again():
    check(kw.compile(kw.emit(embedded("hex"), "buffers"), weights=REST).main(X), FIRST)


def test_damaged_packed_weights_are_made_again():
    save("a.safetensors", FIRST)
    kw.compile(MODEL, weights="a.safetensors")
    with entries("weights")[0].open("r+b") as file:
        file.write(bytes(100_000))
    check(kw.compile(MODEL, weights="a.safetensors").main(X), FIRST)


def test_files_as_tools_write_them():
    """Shards with an index, metadata, tensors that nothing needs, and offsets of any alignment."""
    odd = {"odd": np.zeros(3, np.uint8), "empty": np.zeros((0, 2), np.float32)}
    Path("model").mkdir()
    save("model/1.safetensors", odd | {"fc.weight": FIRST["fc.weight"]}, {"format": "pt"})
    save("model/2.safetensors", REST)
    shards = {name: "2.safetensors" for name in REST} | {"fc.weight": "1.safetensors"}
    Path("model/all.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shards}))
    check(kw.compile(MODEL, weights="model/all.index.json").main(X), FIRST)
    both = ["--weights=model/1.safetensors", "--weights=model/2.safetensors"]
    check(call(MODEL, X, flags=both), FIRST)
    check(kw.compile(MODEL, weights=encode(FIRST)).main(X), FIRST)


def test_files_of_the_safetensors_package():
    """It sorts the tensors by alignment, pads its header, and takes any text as metadata."""
    others = [bool, np.uint16, np.int64, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
    extra = {f"\u00e9/{i}": np.ones([3][: i % 2], kind) for i, kind in enumerate(others)}
    metadata = {"format": "np", "notes": '\0"{[,\\' * 400_000}
    safetensors.numpy.save_file(FIRST | extra, "w.safetensors", metadata)
    index = json.dumps({"weight_map": dict.fromkeys(FIRST, "w.safetensors")}, indent=2)
    Path("w.index.json").write_text(index, encoding="utf-8-sig", newline="\r\n")
    check(kw.compile(MODEL, weights="w.index.json").main(X), FIRST)


def test_arrays_are_a_snapshot_until_they_are_set():
    weights = {name: array.copy() for name, array in FIRST.items()}
    weights["fc.weight"] = np.asfortranarray(weights["fc.weight"])
    module = kw.compile(MODEL, weights=weights)
    for name in weights:
        weights[name][:] = SECOND[name]
    check(module.main(X), FIRST)
    module.set_weights()
    check(module.main(X), SECOND)
    module.set_weights({"fc.weight": FIRST["fc.weight"].astype(">f4")})
    check(module.main(X), SECOND | {"fc.weight": FIRST["fc.weight"]})
    assert not entries("weights")


def test_a_failed_update_changes_nothing():
    module = kw.compile(MODEL, weights=FIRST)
    with pytest.raises(errors.InputError, match=r"'fc.bias'.* 3 F32"):
        module.set_weights(SECOND | {"fc.bias": np.zeros(3, np.float32)})
    with pytest.raises(errors.NotFoundError, match=r"did you mean 'fc.bias'"):
        module.set_weights({"fc.bia": SECOND["fc.bias"]})
    with pytest.raises(errors.ArgumentError, match=r"'fc.bias' cannot take this list"):
        module.set_weights({"fc.bias": [1.0]})
    check(module.main(X), FIRST)


def test_a_call_sees_one_set_of_weights_whole():
    module = kw.compile(MODEL, weights=FIRST)
    results, done = [], threading.Event()

    def keep_calling():
        while not done.is_set() or not results:
            results.append(module.main(X))

    caller = threading.Thread(target=keep_calling)
    caller.start()
    for weights in (SECOND, FIRST) * 15:
        module.set_weights(weights)
    done.set()
    caller.join()
    either = expected(FIRST), expected(SECOND)
    assert all(any(np.allclose(y, one, atol=1e-3) for one in either) for y in results)


def rewrite_keeping_times(path, weights):
    before = os.stat(path)
    with open(path, "r+b") as file:
        file.write(encode(weights))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(path, weights):
    save("new", weights)
    os.replace("new", path)


@pytest.mark.parametrize("change", [save, rewrite_keeping_times, replace])
@pytest.mark.parametrize("interpret", [False, True])
def test_a_changed_file_never_gives_the_old_results(change, interpret):
    save("w.safetensors", FIRST)
    loaded = kw.compile(MODEL, weights="w.safetensors", interpret=interpret)
    change("w.safetensors", SECOND)
    check(loaded.main(X), SECOND)
    change("w.safetensors", FIRST)
    check(kw.compile(MODEL, weights="w.safetensors").main(X), FIRST)


@pytest.fixture(params=["disk", "tmpfs"])
def weights_path(request):
    with tempfile.TemporaryDirectory(dir="/dev/shm" if request.param == "tmpfs" else ".") as folder:
        yield f"{folder}/w.safetensors"


def test_a_change_through_a_mapping_is_seen(weights_path):
    """It need not show in the file's times. The writer may come before or after the load."""
    save(weights_path, SECOND)
    earlier = kw.compile(MODEL, weights=weights_path)
    mapped = np.memmap(weights_path, mode="r+")
    mapped[:] = np.frombuffer(encode(FIRST), np.uint8)
    later = kw.compile(MODEL, weights=weights_path)
    for weights in (SECOND, FIRST):
        mapped[:] = np.frombuffer(encode(weights), np.uint8)
        for module in (kw.compile(MODEL, weights=weights_path), earlier, later):
            check(module.main(X), weights)
    del mapped
    for weights in (SECOND, FIRST):
        mapped = np.memmap(weights_path, mode="r+")
        assert mapped.any()  # pages that are read first are writable at once in tmpfs
        mapped[:] = np.frombuffer(encode(weights), np.uint8)
        del mapped
        check(later.main(X), weights)


def test_a_loaded_module_outlives_its_file():
    save("w.safetensors", FIRST)
    module = kw.compile(MODEL, weights="w.safetensors")
    os.truncate("w.safetensors", 5000)
    with pytest.raises(errors.InputError, match=r"w\.safetensors: .*truncated"):
        module.main(X)
    save("w.safetensors", REST)
    with pytest.raises(errors.InputError, match=r"'fc.weight'.* is missing from w\.safetensors"):
        module.main(X)
    save("w.safetensors", SECOND)
    check(module.main(X), SECOND)
    os.unlink("w.safetensors")
    check(module.main(X), SECOND)
    check(pickle.loads(pickle.dumps(module)).main(X), SECOND)


def with_header(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def tensor(shape, offsets, dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


REFUSALS = {
    "weight 'fc.weight', a tensor<700x384xf32>, is missing from w.safetensors": encode(REST),
    "as are 2 more; the nearest name there is 'model.fc.": encode(
        {f"model.{name}": array for name, array in FIRST.items()}
    ),
    "'fc.weight' is tensor<700x384xf32>, but w.safetensors holds 384x700 F32": encode(
        FIRST | {"fc.weight": FIRST["fc.weight"].T}
    ),
    "holds 700 I32: the element type differs": encode(FIRST | {"fc.bias": np.zeros(N, np.int32)}),
    "truncated: 'fc.bias' ends at byte": encode(FIRST)[:-1],
    "truncated: its header takes": encode(FIRST)[:50],
    "truncated: it has only 0 bytes": b"",
    "1 bytes follow its last tensor": encode(FIRST) + b"\0",
    "the limit is 100000000": struct.pack("<Q", 1 << 62) + b"{}",
    "limit of 1000000 values": with_header(b'{"a": [' + b"[]," * 500_000 + b"0]}"),
    "a zip archive": b"PK\3\4" + bytes(40),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
    "in its header, duplicate": with_header(b'{"a": {}, "a": {}}'),
    "'a' has no dtype": with_header({"a": 1}),
    "'a' has no shape": with_header({"a": tensor([-1], [0, 0])}),
    "'a' has no data_offsets": with_header({"a": tensor([1], [4, 0])}),
    "'a' has data_offsets that do not fit": with_header({"a": tensor([1 << 62, 4], [0, 0])}),
    "'b' overlaps 'a'": with_header({"a": tensor([2], [0, 8]), "b": tensor([1], [4, 8])}, bytes(8)),
    "a gap before 'a'": with_header({"a": tensor([1], [4, 8])}, bytes(8)),
}


def test_bad_weights_are_refused_by_name():
    Path("model.mlir").write_text(MODEL)
    command = ["run", "model.mlir", "--in", "random"]
    assert "--weights" in kernwright(*command, status=1).stderr
    for message, content in REFUSALS.items():
        Path("w.safetensors").write_bytes(content)
        report = kernwright(*command, "--weights", "w.safetensors", status=1).stderr
        assert message in report
        assert "w.safetensors" in report
    save("w.safetensors", FIRST)
    save("rest.safetensors", REST)
    for flags, message in [
        (["w.safetensors", "--weights", "rest.safetensors"], "is in both"),
        (["."], "a folder"),
        (["none.safetensors"], "cannot read none.safetensors"),
        (["rest.safetensors", "--interpret"], "'fc.weight', a tensor<700x384xf32>, is missing"),
    ]:
        assert message in kernwright(*command, "--weights", *flags, status=1).stderr


def test_a_header_that_outgrows_the_memory_is_refused():
    Path("model.mlir").write_text(MODEL)
    save("w.safetensors", FIRST)
    command = [
        "run",
        "model.mlir",
        "--in",
        "random",
        "--out",
        "y.npy",
        "--weights",
        "w.safetensors",
    ]
    kernwright(*command)  # so that no compiler runs under the cap
    save("w.safetensors", FIRST, {"notes": "x" * 40_000_000})
    capped = run("prlimit", "--as=120000000", BUILD / "bin/kernwright", *command, status=1)
    assert "w.safetensors: error: out of memory" in capped.stderr


@pytest.mark.parametrize("form", [None, "hex"])
def test_pickles_and_exports_hold_weights_once(form):
    source = embedded(form) if form else MODEL
    save("w.safetensors", REST if form else FIRST)
    pickled = pickle.dumps(kw.compile(source, weights="w.safetensors"))
    kw.export(source, "libmodel.so", weights="w.safetensors")
    kw.export(source, "object.o", weights="w.safetensors")
    os.unlink("w.safetensors")
    for size in (len(pickled), os.path.getsize("libmodel.so"), os.path.getsize("object.o")):
        assert 1 < size / FIRST["fc.weight"].nbytes < 1.5
    check(pickle.loads(pickled).main(X), FIRST)
    check(kw.load("libmodel.so").main(X), FIRST)
    rest = {name: SECOND[name] for name in REST}
    check(kw.load("libmodel.so", weights=rest).main(X), FIRST | rest)

    for prefix, file in [("model", "./libmodel.so"), ("object", "object.o")]:
        Path("main.c").write_text(
            f"""#include "{Path(file).stem}.h"
            #include <stdio.h>
            int main(void) {{
                static float x[5 * {K}];
                fread(x, sizeof x, 1, stdin);
                {prefix}_f32_2d in = {{x, {{5, {K}}}}}, out;
                return {prefix}_main(in, &out) || !fwrite(out.data, 4, 5 * {N}, stdout);
            }}"""
        )
        run("cc", "main.c", file, "-lm", "-o", "main")
        output = run("./main", input=X.tobytes(), text=False).stdout
        check(np.frombuffer(output, np.float32).reshape(5, N), FIRST)


def test_another_machine_compiles_a_pickle_again():
    restore, (built, source, name, options) = (
        kw.compile(embedded("hex"), weights=REST).main.__reduce__()[1][0].__reduce__()
    )
    assert len(source) < 10_000
    newer = built.replace(b"\x04\0\0\0\0\0\0\0avx\0", b"\x04\0\0\0\0\0\0\0xop\0")
    newer = newer.replace(b"\x05\0\0\0\0\0\0\0neon\0", b"\x05\0\0\0\0\0\0\0none\0")
    assert newer != built
    check(restore(newer, source, name, options).find("main")(X), FIRST)


def test_verify_takes_weights():
    save("w.safetensors", FIRST)
    Path("model.mlir").write_text(MODEL)
    kernwright("verify", "model.mlir", "--weights", "w.safetensors")
    assert kw.verify(kw.compile(embedded("hex"), weights=REST).main, [X])


def test_vulkan_sees_new_weights():
    module = kw.compile(MODEL, weights=FIRST, device="vulkan")
    for weights in (FIRST, SECOND, FIRST):
        module.set_weights(weights)
        check(module.main(X), weights)


STATE = """ml_program.global private mutable @sum(#ml_program.extern<tensor<3xi32>>) : tensor<3xi32>
ml_program.global private @step(#ml_program.extern<i32>) : i32
ml_program.global private @unused(#ml_program.extern<tensor<2xf32>>) : tensor<2xf32>
func.func @main() -> tensor<3xi32> {
  %sum = ml_program.global_load @sum : tensor<3xi32>
  %step = ml_program.global_load_const @step : i32
  %steps = tensor.splat %step : tensor<3xi32>
  %next = arith.addi %sum, %steps : tensor<3xi32>
  ml_program.global_store @sum = %next : tensor<3xi32>
  return %next : tensor<3xi32>
}"""


def test_a_mutable_global_starts_from_its_weight():
    save("w.safetensors", {"sum": np.arange(3, dtype=np.int32), "step": np.array(10, np.uint32)})
    module, other = (kw.compile(STATE, weights="w.safetensors") for _ in range(2))
    assert [module.main()[1] for _ in range(2)] == [11, 21]
    module.set_weights({"step": np.int32(100), "unused": np.zeros(2, np.float32)})
    assert module.main()[1] == 121
    module.set_weights({"sum": np.zeros(3, np.int32)})
    assert module.main()[1] == 100
    assert other.main()[1] == 11
    assert kw.compile(STATE, weights="w.safetensors", interpret=True).main()[1] == 11
    kw.export(STATE, "libstate.so", weights="w.safetensors")
    assert kw.load("libstate.so").main()[1] == 11


def spelled(element, count):
    """Numbers as MLIR takes them, the hard ones among them."""
    if element == "i1":
        return RANDOM.choice(["true", "false"], count).tolist()
    if element[0] in "iu":
        limits = np.iinfo(element.replace("i", "int"))
        return [str(n) for n in RANDOM.integers(limits.min, limits.max, count, limits.dtype, True)]
    numbers = RANDOM.standard_normal(count) * 10.0 ** RANDOM.integers(-46, 40, count)
    numbers[::2] = RANDOM.standard_normal(count)[::2] * 10.0 ** RANDOM.integers(-8, 6, count)[::2]
    digits = RANDOM.integers(1, 19, count)
    words = [f"{number:.{kept}e}" for number, kept in zip(numbers, digits, strict=True)]
    words[:7] = [
        "-0.0",
        "0x7C01",
        "65520.0",
        "65519.99",
        "1.00390625",
        "2.98023223876953125e-8",
        "1.",
    ]
    return [f"({word}, 1.5)" for word in words] if element.startswith("complex") else words


@pytest.mark.parametrize(
    "element", ["f16", "bf16", "f32", "f64", "complex<f32>", "i1", "i8", "ui64"]
)
def test_decimals_are_read_as_mlir_reads_them(element):
    count = 130_000 if element in ("i1", "i8") else 40_000
    type_ = f"tensor<{count}x{element}>"
    shown = {"bf16": f"tensor<{count}xi16>"}.get(element, type_)
    source = f"""func.func @main() -> {shown} {{
      %c = arith.constant dense<[{", ".join(spelled(element, count))}]> : {type_}
      {f"%r = arith.bitcast %c : {type_} to {shown}" if shown != type_ else ""}
      return {"%r" if shown != type_ else "%c"} : {shown}
    }}"""
    assert b"kw.weight.0" in kw.emit(source, "llvm")
    ours, mlirs = (kw.compile(source, interpret=way).main() for way in (False, True))
    assert_array_equal(ours, mlirs)


def test_a_mistake_in_or_after_a_large_constant_is_at_its_line():
    source = embedded("decimal")
    for old, new in [("%scale = math.rsqrt", "%scale = math.rsqr"), ("]]>", ", x]]>")]:
        with pytest.raises(errors.InputError) as refusal:
            kw.compile(source.replace(old, new), weights=REST)
        assert refusal.value.line == 1 + source[: source.index(old)].count("\n")
    with pytest.raises(errors.InputError, match="hex"):
        kw.compile(embedded("hex").replace('">', 'g0">', 1).replace('"0x', '"0x0', 1))


def test_narrow_weights_are_never_expanded():
    wide = f"""%q = ml_program.global_load_const @q : tensor<{2 * N}x{2 * K}xi8>
      %all = arith.sitofp %q : tensor<{2 * N}x{2 * K}xi8> to tensor<{2 * N}x{2 * K}xf32>"""
    source = f"""!Q = tensor<{2 * N}x{2 * K}xi8>
    !X = tensor<1x{2 * N}xf32>
    !Y = tensor<1x{2 * K}xf32>
    ml_program.global private @q(#ml_program.extern<!Q>) : !Q
    func.func @main(%x: !X, %y: !Y) -> !Y {{
      {wide}
      %r = linalg.matmul ins(%x, %all : !X, tensor<{2 * N}x{2 * K}xf32>) outs(%y : !Y) -> !Y
      return %r : !Y
    }}"""
    q = RANDOM.integers(-128, 128, (2 * N, 2 * K), np.int8)
    save("q.safetensors", {"q": q})
    x, y = np.ones((1, 2 * N), np.float32), np.zeros((1, 2 * K), np.float32)
    assert_array_equal(kw.compile(source, weights="q.safetensors").main(x, y)[0], q.sum(0))
    assert entries("weights")[0].stat().st_size < 1.2 * q.nbytes


def test_the_c_api():
    save("w.safetensors", FIRST)
    Path("model.mlir").write_text(MODEL)
    flags = [f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lkernwright"]
    run("cc", ROOT / "tests/cli/inputs/weights.c", *flags, "-o", "program")
    before, after, restored = map(float, run("./program").stdout.split())
    assert before == pytest.approx(FIRST["fc.bias"][0])
    assert after == restored == 7


def test_other_files_get_the_way_out():
    Path("model.onnx").write_bytes(b"\x08\x08\x12\x07pytorch\x1a\x032.9:\x00")
    assert (
        "python -m kernwright.onnx model.onnx" in kernwright("run", "model.onnx", status=1).stderr
    )
    save("w.safetensors", REST)
    assert "--weights" in kernwright("run", "w.safetensors", status=1).stderr
    with pytest.raises(errors.InputError, match=r"which MLIR31\.0\.0 wrote: .*version 9.* text"):
        kw.compile(b"ML\xefR\x13MLIR31.0.0\0\x01")


def test_compile_takes_a_module_object():
    class Operation:
        def get_asm(self, *, binary, enable_debug_info):
            assert binary
            assert enable_debug_info
            return b"func.func @f(%x: i32) -> i32 { return %x : i32 }"

    class Module:
        operation = Operation()

    assert kw.compile(Module()).f(3) == 3


@pytest.mark.parametrize("language", ["shell", "python"])
def test_a_long_compile_shows_its_progress_on_a_terminal(language):
    command = {
        "shell": [BUILD / "bin/kernwright", "run", slow_source(), "--in", "1"],
        "python": [sys.executable, "-c", "import kernwright; kernwright.compile('slow.mlir')"],
    }[language]
    screen, terminal = pty.openpty()
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = os.read(screen, 200)
        process.kill()
    os.close(screen)
    assert shown.startswith(b"compiling for ")
    assert b"\x1b[K\r" in shown
