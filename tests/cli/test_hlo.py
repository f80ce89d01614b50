"""The lowering of StableHLO and tm_tensor against their specifications. The interpreter runs what
that lowering gives, so these tests are all that holds it."""

import kernwright
import numpy as np
import pytest
from hlo_cases import GROUPS, element_of
from numpy.testing import assert_allclose, assert_array_equal


def tensor_type(array, dynamic=False, shape=None):
    sizes = "".join("?x" if dynamic else f"{size}x" for size in shape or array.shape)
    return f"tensor<{sizes}{element_of(array)}>"


def function(name, case, dynamic):
    dynamic &= case.first is None
    takes = [tensor_type(x, dynamic and i not in case.fixed) for i, x in enumerate(case.operands)]
    gives = [tensor_type(x, dynamic) for x in case.wanted]
    names = [f"%r#{i}" for i in range(len(gives))]
    parameters = ", ".join(f"%{i}: {t}" for i, t in enumerate(takes))
    regions = ", ".join(f"{{\n{region}\n}}" for region in case.regions)
    text = f"""func.func @{name}({parameters}) -> ({", ".join(gives)}) {{
      %r:{len(gives)} = "{case.name}"({", ".join(f"%{i}" for i in range(len(takes)))})
          <{{{case.properties}}}> {f"({regions})" if regions else ""}
          : ({", ".join(takes)}) -> ({", ".join(takes if case.first else gives)})\n"""
    for i, x in enumerate(case.wanted if case.first else []):
        box = f"{[0] * x.ndim} {list(x.shape)} {[1] * x.ndim}"
        text += f"%s{i} = tensor.extract_slice %r#{i}{box} : {takes[i]} to {gives[i]}\n"
        names[i] = f"%s{i}"
    return f"{text}return {', '.join(names)} : {', '.join(gives)}\n}}\n"


# Scheduling for dynamic sizes is slow to compile, and has its own tests.
WAYS = {
    "static": (False, {}),
    "dynamic": (True, {"plain_loops": True, "level": 0}),
    "interpreted": (True, {"interpret": True}),
    "vulkan": (False, {"device": "vulkan", "level": 0}),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("group", GROUPS)
def test_each_operation_follows_its_specification(group, way):
    dynamic, options = WAYS[way]
    cases = {f"case{i}": case for i, case in enumerate(GROUPS[group])}
    texts = {name: function(name, case, dynamic) for name, case in cases.items()}
    module = kernwright.compile("".join(texts.values()), **options)
    for name, case in cases.items():
        got = module[name](*case.operands)
        for array, wanted in zip(got if len(case.wanted) > 1 else [got], case.wanted, strict=True):
            if case.tolerance:
                margin = case.tolerance * np.abs(wanted).max(initial=0)
                assert_allclose(array, wanted, 0, margin, err_msg=texts[name], strict=True)
            else:
                assert_array_equal(array, wanted, texts[name], strict=True)
