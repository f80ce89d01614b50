"""The lowering of TOSA against its specification. The interpreter runs what that lowering gives,
so these tests are all that holds it."""

import kernwright
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tosa_cases import GROUPS, Fixed


def tensor_type(array, dynamic=False):
    kind = {"b": "i", "i": "i", "u": "ui", "f": "f"}[array.dtype.kind]
    sizes = "".join("?x" if dynamic else f"{size}x" for size in array.shape)
    return f"tensor<{sizes}{kind}{1 if array.dtype == bool else 8 * array.itemsize}>"


def define(name, operand):
    """The line that makes a constant operand, and its type."""
    if isinstance(operand, list):
        values = f"dense<{operand or ''}> : tensor<{len(operand)}xindex>"
        maker, type_ = "const_shape", f"!tosa.shape<{len(operand)}>"
    else:
        array = operand.array if isinstance(operand, Fixed) else operand
        digits = f'"0x{array.tobytes().hex()}"'
        maker, type_ = "const", tensor_type(array)
        values = f"dense<{digits}> : {type_}"
    return f'{name} = "tosa.{maker}"() {{values = {values}}} : () -> {type_}', type_


def is_argument(operand, form):
    return isinstance(operand, np.ndarray) and form != "constant"


def function(name, case, form):
    lines, parameters, types = [], [], []
    for i, operand in enumerate(case.operands):
        if is_argument(operand, form):
            is_item = i > 0 and operand.shape == (1,) and case.name not in ("add", "conv2d")
            type_ = tensor_type(operand, form == "dynamic" and not is_item)
            parameters.append(f"%{i}: {type_}")
        else:
            line, type_ = define(f"%{i}", operand)
            lines.append(line)
        types.append(type_)
    results = ", ".join(tensor_type(wanted, form == "dynamic") for wanted in case.wanted)
    names = ", ".join(f"%r{i}" for i in range(len(case.wanted)))
    operands = ", ".join(f"%{i}" for i in range(len(types)))
    lines.append(
        f'{names} = "tosa.{case.name}"({operands}) {{{case.attributes}}}'
        f" : ({', '.join(types)}) -> ({results})"
    )
    body = "\n".join([*lines, f"return {names} : {results}"])
    return f"func.func @{name}({', '.join(parameters)}) -> ({results}) {{\n{body}\n}}\n"


def suits(case, form):
    """TOSA has no static size of zero."""
    arrays = [a for a in (*case.operands, *case.wanted) if isinstance(a, np.ndarray)]
    return form == "dynamic" or all(array.size for array in arrays)


def check(got, wanted, tolerance, what):
    if wanted.dtype.kind == "f" and tolerance:
        scale = tolerance if tolerance > 1e-5 else 0
        assert_allclose(got, wanted, tolerance, scale, err_msg=what, strict=True)
    else:
        assert_array_equal(got, wanted, what, strict=True)
        assert_array_equal(np.signbit(got[wanted == 0]), np.signbit(wanted[wanted == 0]), what)


# Scheduling for dynamic sizes is slow to compile, and has its own tests.
WAYS = {
    "static": ("static", {}),
    "dynamic": ("dynamic", {"plain_loops": True, "level": 0}),
    "constant": ("constant", {"level": 0}),
    "interpreted": ("dynamic", {"interpret": True}),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("group", GROUPS)
def test_each_operation_follows_its_formula(group, way):
    form, options = WAYS[way]
    cases = {f"{c.name}_{i}": c for i, c in enumerate(GROUPS[group]) if suits(c, form)}
    texts = {name: function(name, case, form) for name, case in cases.items()}
    module = kernwright.compile("".join(texts.values()), **options)
    for name, case in cases.items():
        got = module[name](*(a for a in case.operands if is_argument(a, form)))
        for array, wanted in zip(got if len(case.wanted) > 1 else [got], case.wanted, strict=True):
            check(array, wanted, case.tolerance, texts[name][:2000])


@pytest.mark.parametrize(
    ("argument", "operation", "words"),
    [
        ("tensor<4xi32>", "tosa.exp %x : (!any) -> !any", "not defined on integers"),
        ("tensor<4xi32>", "tosa.reverse %x {axis = 1 : i32} : (!any) -> !any", "has rank 1"),
        ("tensor<4xf32>", "tosa.rfft2d %x : (!any) -> (!any, !any)", "needs rank 3"),
    ],
)
def test_what_the_verifier_cannot_see_is_refused_at_its_line(argument, operation, words):
    source = f"""!any = {argument.replace("4x", "*x")}
    func.func @f(%a: {argument}) -> index {{
      %x = tensor.cast %a : {argument} to !any
      %r:{1 + operation.endswith(")")} = {operation}
      %n = tensor.rank %r#0 : !any
      return %n : index
    }}"""
    with pytest.raises(kernwright.Error, match=words) as refusal:
        kernwright.compile(source)
    assert refusal.value.line == 4
