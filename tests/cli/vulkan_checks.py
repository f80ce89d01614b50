"""What the files of the Vulkan suite, test_vulkan_*.py, share. `make test-vulkan` runs each on
every driver, through tests/vulkan/with-driver. Run by itself, a file uses the default device."""

import functools
import os
import re
import struct

import kernwright as kw
import ml_dtypes
import numpy as np
import pytest
from conftest import BUILD
from kernwright.errors import UnsupportedError

LIBRARY = BUILD / "lib/libkernwright-vulkan.so"
TYPES = {f"{kind}{bits}": f"{kind}{bits // 8}" for kind in "if" for bits in (16, 32, 64)}
TYPES |= {"i1": "?", "i8": "i1", "bf16": ml_dtypes.bfloat16}
LACKS = r"needs the capability (Int\d+|Float\d+|StorageBuffer\d+BitAccess), which .* lacks"

# The suite's runs share a cache, so a source is compiled once, and tests/vulkan/test_kernels.py
# finds every kernel there.
SUITE_CACHE = os.environ.get("KW_VULKAN_SUITE_CACHE")


@pytest.fixture(autouse=True)
def validated(scratch, capfd, monkeypatch):
    """Fails a test of which the validation layer has complained. A child's output may be read by
    nobody, so a complaint ends it."""
    if SUITE_CACHE:
        monkeypatch.setenv("KERNWRIGHT_CACHE", SUITE_CACHE)
    kw.to_device(np.zeros(1))  # which starts this process's layer, before it could be told that
    actions = "VK_DBG_LAYER_ACTION_LOG_MSG,VK_DBG_LAYER_ACTION_BREAK"
    monkeypatch.setenv("VK_LAYER_DEBUG_ACTION", actions)
    yield
    said = "".join(capfd.readouterr())
    assert "Validation" not in said, said


@functools.cache
def device_types():
    (device,) = (device for device in kw.devices() if device.preferred)
    return set(device.types.split())


def needs(*types):
    """On a device that lacks one of these types, the test must end in a refusal that names what is
    lacking. The name of one of the test's parameters stands for its value."""
    held_as = {"i1": "i8", "index": "i64"}

    def decorate(test):
        @functools.wraps(test)
        def run(**parameters):
            wanted = (parameters.get(type_, type_) for type_ in types)
            if {held_as.get(type_, type_) for type_ in wanted} <= device_types():
                test(**parameters)
            else:
                with pytest.raises(UnsupportedError, match=LACKS):
                    test(**parameters)

        return run

    return decorate


def kernels_in(built):
    """The SPIR-V modules in a compiled object, where each follows its length. Those that MLIR
    itself has lowered do not, and are left out."""
    for magic in re.finditer(b"\x03\x02\x23\x07\x00.\x01\x00", built):
        (size,) = struct.unpack_from("<Q", built, magic.start() - 8)
        if magic.start() + size <= len(built):
            yield built[magic.start() : magic.start() + size]


def spirv_of(source, **options):
    return list(kernels_in(kw.emit(source, "shared", device="vulkan", **options)))


def on_device(source, **options):
    """Compiles a source, which must have a kernel."""
    assert spirv_of(source, **options)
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
