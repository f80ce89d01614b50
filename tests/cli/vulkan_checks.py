"""What the Vulkan tests share. All of them run under the validation layers, which print what they
find, and on the default device, so on a real GPU where there is one."""

import os
import re
import struct
from pathlib import Path

import kernwright as kw
import ml_dtypes
import numpy as np
import pytest
from conftest import BUILD, run

os.environ["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
os.environ["VK_LAYER_ENABLES"] = (
    "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT:"
    "VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT"
)
# Later layers warn that these settings have other names, which Debian 12's do not know.
os.environ["VK_LAYER_MESSAGE_ID_FILTER"] = "0x7f1922d7"

LIBRARY = BUILD / "lib/libkernwright-vulkan.so"
TYPES = {f"{kind}{bits}": f"{kind}{bits // 8}" for kind in "if" for bits in (16, 32, 64)}
TYPES |= {"i1": "?", "i8": "i1", "bf16": ml_dtypes.bfloat16}


@pytest.fixture(autouse=True)
def validated(capfd):
    if not LIBRARY.exists():
        pytest.skip("built without Vulkan")
    yield
    assert "Validation" not in "".join(capfd.readouterr())


def spirv_of(source, **options):
    """The modules in a compiled object, where each follows its length."""
    built = kw.emit(source, "shared", device="vulkan", **options)
    for magic in re.finditer(b"\x03\x02\x23\x07\x00.\x01\x00", built):
        (size,) = struct.unpack_from("<Q", built, magic.start() - 8)
        yield built[magic.start() : magic.start() + size]


def on_device(source, **options):
    """Compiles a source, all of whose kernels must pass spirv-val."""
    modules = list(spirv_of(source, **options))
    assert modules
    for module in modules:
        Path("kernel.spv").write_bytes(module)
        run("spirv-val", "--target-env", "vulkan1.2", "kernel.spv")
    return kw.compile(source, device="vulkan", **options)


def tensor(shape, element="f32"):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def elementwise(element, inputs, lines, results):
    """A function of arrays %x0, %x1... whose results are values that the lines define."""
    given, taken = tensor("?", element), [tensor("?", type_) for type_ in results.values()]
    parameters = ", ".join(f"%a{i}: {given}" for i in range(inputs))
    maps = ", ".join(["affine_map<(i) -> (i)>"] * (inputs + len(results)))
    scalars = [f"%x{i}: {element}" for i in range(inputs)]
    scalars += [f"%old{i}: {type_}" for i, type_ in enumerate(results.values())]

    def each(pattern, items=results):
        return ", ".join(pattern.format(i=i, item=item) for i, item in enumerate(items))

    return f"""func.func @f({parameters}) -> ({", ".join(taken)}) {{
      %c0 = arith.constant 0 : index
      %n = tensor.dim %a0, %c0 : {given}
      {" ".join(f"%e{i} = tensor.empty(%n) : {array}" for i, array in enumerate(taken))}
      %r:{len(results)} = linalg.generic {{iterator_types = ["parallel"], indexing_maps = [{maps}]}}
          ins({each("%a{i}", range(inputs))} : {", ".join([given] * inputs)})
          outs({each("%e{i}")} : {", ".join(taken)}) {{
      ^bb0({", ".join(scalars)}):
        {lines}
        linalg.yield {each("%{item}")} : {", ".join(results.values())}
      }} -> ({", ".join(taken)})
      return {each("%r#{i}")} : {", ".join(taken)}
    }}"""


def launching(parameters, body, groups="%c1", threads="%c4", memory=""):
    return f"""func.func @f({parameters}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %c4 = arith.constant 4 : index
      gpu.launch blocks(%b, %b1, %b2) in (%g = {groups}, %g1 = %c1, %g2 = %c1)
                 threads(%t, %t1, %t2) in (%s = {threads}, %s1 = %c1, %s2 = %c1) {memory} {{
        {body}
        gpu.terminator
      }}
      return
    }}"""


def random_array(shape, dtype=np.float32, seed=0):
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return random.uniform(-1, 1, shape).astype(dtype)
    return random.integers(-100, 100, shape).astype(dtype)


def assert_close(got, want, tolerance=1e-5):
    """Relative to the largest element, since a reordered sum's small results differ widely."""
    assert np.shape(got) == np.shape(want)
    scale = np.abs(want).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * float(scale))
