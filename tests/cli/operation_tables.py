"""Programs for the families of operations that differ only in a name and a few shapes."""

import re
from dataclasses import dataclass

import numpy as np
from ml_dtypes import bfloat16
from numpy import float16, float32, float64, int8, int16, int32, int64, uint8, uint32


@dataclass
class Program:
    """With nothing `wanted`, each public function is compared with the interpreter."""

    source: str
    arguments: tuple = ()
    wanted: tuple = ()
    on: str = "cpu"
    prints: str = ""
    fails: str = ""


def function(name, parameters, lines):
    """Each line is "RESULT TYPES = OPERATION", and every result is returned."""
    body, names, types = [], [], []
    for line in lines:
        results, operation = line.split(" = ", 1)
        own = [f"%r{len(names) + i}" for i in range(len(results.split()))]
        body.append(f"{', '.join(own)} = {operation}")
        names += own
        types += results.split()
    body.append(f"return {', '.join(names)} : {', '.join(types)}")
    text = "\n".join(body)
    return f"func.func @{name}({parameters}) -> ({', '.join(types)}) {{\n{text}\n}}\n"


def each(template, names):
    return [template.replace("NAME", name) for name in names.split()]


def integer_operations():
    binary = "addi andi maxsi maxui minsi minui muli ori subi xori"
    lines = each("i32 = arith.NAME %a, %b : i32", binary)
    lines += each("i1 = arith.cmpi NAME, %a, %b : i32", "eq ne slt sle sgt sge ult ule ugt uge")
    lines += each("i32 = math.NAME %a : i32", "absi ctlz ctpop cttz")
    lines += each("i32 i32 = arith.NAME %a, %b : i32", "mulsi_extended mului_extended")
    lines += each("i64 = arith.NAME %a : i32 to i64", "extsi extui")
    lines += each("f32 = arith.NAME %a : i32 to f32", "sitofp uitofp bitcast")
    lines += each(
        "index = NAME %a : i32 to index",
        "arith.index_cast arith.index_castui index.casts index.castu",
    )
    lines += ["i32 i1 = arith.addui_extended %a, %b : i32, i1", "i8 = arith.trunci %a : i32 to i8"]
    lines += ["i32 = arith.select %c, %a, %b : i32", "index = index.sizeof"]
    lines += ["index = index.constant -3", "i1 = index.bool.constant true"]
    lines += each("index = index.NAME %i, %j", "add and maxs maxu mins minu mul or sub xor")
    lines += each("i1 = index.cmp NAME(%i, %j)", "eq ne slt sle sgt sge ult ule ugt uge")
    yield function("integers", "%a: i32, %b: i32, %c: i1, %i: index, %j: index", lines)
    lines = each(
        "i32 = arith.NAME %a, %b : i32", "ceildivsi ceildivui divsi divui floordivsi remsi remui"
    )
    lines += each("index = index.NAME %i, %j", "ceildivs ceildivu divs divu floordivs rems remu")
    yield function("divisions", "%a: i32, %b: i32, %i: index, %j: index", lines)
    lines = ["i32 = arith.constant 5 : i32", "index = arith.constant 40 : index"]
    lines += each("i32 = NAME %a, %r0 : i32", "arith.shli arith.shrsi arith.shrui math.ipowi")
    lines += each("index = index.NAME %i, %r1", "shl shrs shru")
    yield function("shifts", "%a: i32, %i: index", lines)


def real_operations():
    unary = """absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1
        floor log log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc"""
    binary = "addf divf maximumf maxnumf minimumf minnumf mulf remf subf"
    orders = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
    for name, t, truths in ("scalars", "f64", "i1"), ("tensors", "tensor<24xf32>", "tensor<24xi1>"):
        lines = [*each(f"{t} = math.NAME %a : {t}", unary), f"{t} = arith.negf %a : {t}"]
        lines += each(f"{t} = arith.NAME %a, %b : {t}", binary)
        lines += each(f"{t} = math.NAME %a, %b : {t}", "atan2 copysign powf")
        lines += each(f"{truths} = math.NAME %a : {t}", "isfinite isinf isnan isnormal")
        lines += each(f"{truths} = arith.cmpf NAME, %a, %b : {t}", orders)
        lines += [f"{t} = math.fma %a, %b, %a : {t}", f"{t} {t} = math.sincos %a : {t}"]
        yield function(name, f"%a: {t}, %b: {t}", lines)
    lines = ["f32 = arith.constant 0.5 : f32", "f32 = arith.constant 2.5 : f32"]
    lines += ["f32 = math.clampf %a to [%r0, %r1] : f32", "i32 = arith.constant 3 : i32"]
    lines += ["f32 = math.fpowi %r2, %r3 : f32, i32", "f64 = arith.extf %a : f32 to f64"]
    lines += ["f16 = arith.truncf %a : f32 to f16"]
    lines += each("i8 = arith.NAME %r2 : f32 to i8", "fptosi fptoui")
    yield function("conversions", "%a: f32", lines)


def complex_operations():
    c = "complex<f64>"
    lines = each(
        f"{c} = complex.NAME %a : {c}",
        "conj cos exp expm1 log log1p neg rsqrt sign sin sqrt tan tanh",
    )
    lines += each(f"{c} = complex.NAME %a, %b : {c}", "add atan2 div mul pow sub")
    lines += each(f"f64 = complex.NAME %a : {c}", "abs angle im re")
    lines += each(f"i1 = complex.NAME %a, %b : {c}", "eq neq")
    lines += [f"{c} = complex.constant [1.0, -2.0] : {c}", f"{c} = complex.create %x, %x : {c}"]
    lines += ["complex<f32> = complex.bitcast %x : f64 to complex<f32>"]
    lines += [f"{c} = complex.powi %a, %n : {c}, i8"]
    yield function("complex_numbers", f"%a: {c}, %b: {c}, %x: f64, %n: i8", lines)


def linalg(name, *shapes, attributes="", element="f32", zero_points=False):
    """The last shape is the output's."""
    types = [f"tensor<{''.join(f'{n}x' for n in shape)}{element}>" for shape in shapes]
    if zero_points:
        types = [
            *(t.replace(element, "i8") for t in types[:2]),
            "i32",
            "i32",
            types[2].replace(element, "i32"),
        ]
    return linalg_on(name, types, attributes)


def linalg_on(name, types, attributes=""):
    names = [f"%x{i}" for i in range(len(types))]
    operands = (
        f"ins({', '.join(names[:-1])} : {', '.join(types[:-1])}) outs({names[-1]} : {types[-1]})"
    )
    parameters = ", ".join(map(": ".join, zip(names, types, strict=True)))
    return function(
        name, parameters, [f"{types[-1]} = linalg.{name} {attributes} {operands} -> {types[-1]}"]
    )


def windowed(name):
    """A convolution's or pool's name spells the layouts of its operands."""
    kind, image, kernel = re.match(r"(.*?)_(n\w+?)_([a-z]+)", name).groups()
    pixels = [letter for letter in image if letter in "dhw"]
    steps = f"tensor<{len(pixels)}xi64>"
    sizes = {"n": 2, "g": 2, "c": 3, "f": 4, "m": 2}
    output = image.replace("c", "f") if kind.startswith("conv") else image + "m" * ("m" in kernel)
    if kind == "pooling":
        output, kernel = image, pixels
    return linalg(
        name,
        *(
            [sizes.get(letter, pixel) for letter in layout]
            for layout, pixel in ((image, 8), (kernel, 2), (output, 3))
        ),
        attributes=f"{{strides = dense<2> : {steps}, dilations = dense<3> : {steps}}}",
        element="i32" if name.endswith("unsigned") else "f32",
        zero_points=name.endswith("_q"),
    )


WINDOWED = """conv_1d_ncw_fcw conv_1d_nwc_wcf conv_2d_nchw_fchw conv_2d_nchw_fchw_q
    conv_2d_ngchw_fgchw conv_2d_ngchw_gfchw conv_2d_ngchw_gfchw_q conv_2d_nhwc_fhwc
    conv_2d_nhwc_fhwc_q conv_2d_nhwc_hwcf conv_2d_nhwc_hwcf_q conv_2d_nhwgc_gfhwc
    conv_2d_nhwgc_gfhwc_q conv_3d_ncdhw_fcdhw conv_3d_ndhwc_dhwcf conv_3d_ndhwc_dhwcf_q
    depthwise_conv_1d_ncw_cw depthwise_conv_1d_nwc_wc depthwise_conv_1d_nwc_wcm
    depthwise_conv_2d_nchw_chw depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nhwc_hwc_q
    depthwise_conv_2d_nhwc_hwcm depthwise_conv_2d_nhwc_hwcm_q depthwise_conv_3d_ncdhw_cdhw
    depthwise_conv_3d_ndhwc_dhwc depthwise_conv_3d_ndhwc_dhwcm pooling_nchw_max pooling_nchw_sum
    pooling_ncw_max pooling_ncw_sum pooling_ndhwc_max pooling_ndhwc_min pooling_ndhwc_sum
    pooling_nhwc_max pooling_nhwc_max_unsigned pooling_nhwc_min pooling_nhwc_min_unsigned
    pooling_nhwc_sum pooling_nwc_max pooling_nwc_max_unsigned pooling_nwc_min
    pooling_nwc_min_unsigned pooling_nwc_sum"""
CONTRACTIONS = {
    "dot": "k k -",
    "matvec": "mk k m",
    "vecmat": "k kn n",
    "matmul": "mk kn mn",
    "mmt4d": "mkbt nkbt mnbb",
    "batch_matvec": "bmk bk bm",
    "batch_vecmat": "bk bkn bn",
    "batch_matmul": "bmk bkn bmn",
    "batch_mmt4d": "bmkbt bnkbt bmnbb",
    "batch_reduce_matmul": "bmk bkn mn",
    "quantized_matmul": "mk kn mn",
    "quantized_batch_matmul": "bmk bkn bmn",
    "conv_1d": "k m m",
    "conv_2d": "kk mb mn",
    "conv_3d": "kkk mbm mnm",
}


def linalg_operations():
    yield from map(windowed, WINDOWED.split())
    sizes = {"b": 2, "m": 3, "n": 4, "k": 5, "t": 3}
    for name, layouts in CONTRACTIONS.items():
        shapes = [[sizes[letter] for letter in layout.strip("-")] for layout in layouts.split()]
        yield linalg(name, *shapes, zero_points=name.startswith("quantized"))
    maps = ", ".join(f"affine_map<(m, n, k) -> ({pair})>" for pair in ("k, m", "n, k", "n, m"))
    yield linalg("contract", [5, 3], [4, 5], [4, 3], attributes=f"indexing_maps = [{maps}]")
    yield linalg("elementwise", [5], [5], [5], attributes="kind = #linalg.elementwise_kind<sub>")
    yield linalg("div_unsigned", [5], [5], [5], element="i32")
    t = "tensor<9xf32>"
    yield linalg_on("select", ["tensor<9xi1>", t, t, t])
    yield linalg_on("fill", ["f32", t])
    yield linalg_on("fill_rng_2d", ["f64", "f64", "i32", "tensor<3x4xf32>"])
    unary = "abs ceil copy erf exp floor log negf reciprocal round rsqrt sqrt square tanh"
    lines = each(f"{t} = linalg.NAME ins(%a : {t}) outs(%b : {t}) -> {t}", unary)
    lines += each(
        f"{t} = linalg.NAME ins(%a, %b : {t}, {t}) outs(%b : {t}) -> {t}",
        "add div max min mul powf sub",
    )
    yield function("elements", f"%a: {t}, %b: {t}", lines)


def type_of(value, scalable=False):
    """An array is a vector."""
    value = np.asarray(value)
    element = {"bool": "i1", "bfloat16": "bf16"}.get(value.dtype.name)
    element = element or f"{'f' if value.dtype.kind == 'f' else 'i'}{8 * value.itemsize}"
    sizes = "x".join(map(str, value.shape))
    return f"vector<{f'[{sizes}]' if scalable else sizes}x{element}>" if sizes else element


def as_bytes(types):
    return types.replace("xi1>", "xi8>")


def row(name, operands, *wanted, attributes="", on="cpu", struct=False):
    """One operation in its generic form. An `int` is a constant; results may come in a `struct`.
    Masks go in and out as bytes."""
    lines, parameters, arguments, types = [], [], [], []
    for i, value in enumerate(operands):
        types.append("i32" if type(value) is int else type_of(value, "sve" in name))
        if type(value) is int:
            lines.append(f"%x{i} = arith.constant {value} : i32")
        elif types[i].endswith("xi1>"):
            parameters.append(f"%bytes{i}: {as_bytes(types[i])}")
            arguments.append(int8(value))
            lines.append(f"%x{i} = arith.trunci %bytes{i} : {as_bytes(types[i])} to {types[i]}")
        else:
            parameters.append(f"%x{i}: {types[i]}")
            arguments.append(value)
    results = [type_of(value, "sve" in name) for value in wanted]
    outputs, taken = [f"%r{i}" for i in range(len(results))], ", ".join(results)
    names = ", ".join(f"%x{i}" for i in range(len(types)))
    operation = f'"{name}"({names}) {{{attributes}}} : ({", ".join(types)})'
    if struct:
        whole = f"!llvm.struct<({taken})>"
        lines.append(f"%s = {operation} -> {whole}")
        lines += [f"{r} = llvm.extractvalue %s[{i}] : {whole}" for i, r in enumerate(outputs)]
    else:
        lines.append(f"{', '.join(outputs)} = {operation} -> ({taken})")
    for i, type_ in enumerate(results):
        if type_.endswith("xi1>"):
            lines.append(f"%wide{i} = arith.extui %r{i} : {type_} to {as_bytes(type_)}")
            outputs[i] = f"%wide{i}"
    body = "\n".join([*lines, f"return {', '.join(outputs)} : {as_bytes(taken)}"])
    source = f"func.func @main({', '.join(parameters)}) -> ({as_bytes(taken)}) {{\n{body}\n}}\n"
    return Program(source, tuple(arguments), wanted, on)


A, B = int32([-7, 2**31 - 1, 12, -(2**31)]), int32([2, 5, -5, 3])
BY = int32([1, 31, 0, 4])
X, Y = float32([0.25, -0.5, 0.75, 0.1]), float32([2.5, -1.5, 3, 7.25])
MASK, ALL = np.array([True, False, True, True]), np.ones(4, bool)
UA, UB = A.view(uint32), B.view(uint32)
QUOTIENT = int32(np.trunc(A / B))
INTEGER = {"add": A + B, "sub": A - B, "mul": A * B, "and": A & B, "or": A | B, "xor": A ^ B}
INTEGER |= {"sdiv": QUOTIENT, "udiv": UA // UB, "srem": A - QUOTIENT * B, "urem": UA % UB}
EXTREMA = {"smax": np.maximum(A, B), "smin": np.minimum(A, B)}
EXTREMA |= {"umax": np.maximum(UA, UB), "umin": np.minimum(UA, UB)}
REAL = {"fadd": X + Y, "fsub": X - Y, "fmul": X * Y, "fdiv": X / Y, "frem": np.fmod(X, Y)}


def llvm_instructions():
    """Each has a twin with a mask and a length, and so do the reductions."""
    rows = [(name, [A, B], value) for name, value in INTEGER.items()]
    rows += [(name, [X, Y], value) for name, value in REAL.items()]
    rows += [
        ("shl", [A, BY], A << BY),
        ("ashr", [A, BY], A >> BY),
        ("lshr", [A, BY], UA >> uint32(BY)),
    ]
    rows += [("fneg", [X], -X), ("fpext", [X], float64(X)), ("fptrunc", [X], float16(X))]
    rows += [("sext", [A], int64(A)), ("zext", [A], int64(UA)), ("trunc", [A], int8(A))]
    rows += [("sitofp", [A], float32(A)), ("uitofp", [A], float32(UA))]
    rows += [("fptosi", [Y], int32(Y)), ("fptoui", [abs(Y)], int32(abs(Y)))]
    rows += [(f"intr.{name}", [A, B], value) for name, value in EXTREMA.items()]
    rows += [(f"intr.{name}", [X, Y, Y], X * Y + Y) for name in ("fma", "fmuladd")]
    for name, operands, value in rows:
        yield row(f"llvm.{name}", operands, value)
        yield row(f"llvm.intr.vp.{name.removeprefix('intr.')}", [*operands, ALL, int32(4)], value)
    joins = {"add": np.add, "mul": np.multiply, "and": np.bitwise_and, "or": np.bitwise_or}
    joins |= {"xor": np.bitwise_xor, "fadd": np.add, "fmul": np.multiply}
    joins |= {f"{kind}max": np.maximum for kind in "suf"} | {
        f"{kind}min": np.minimum for kind in "suf"
    }
    for name, join in joins.items():
        x = {"f": Y, "u": UB}.get(name[0], B)
        operands = [x[0], x[1:]] if name in ("fadd", "fmul") else [x]
        yield row(f"llvm.intr.vector.reduce.{name}", operands, join.reduce(x, dtype=x.dtype))
        yield row(
            f"llvm.intr.vp.reduce.{name}",
            [x[3], x, MASK, int32(3)],
            join.reduce(x[MASK], dtype=x.dtype),
        )
    yield row("llvm.intr.vector.reduce.fmaximum", [Y], Y.max())
    yield row("llvm.intr.vector.reduce.fminimum", [Y], Y.min())
    yield row("llvm.select", [MASK, A, B], np.where(MASK, A, B))
    yield row("llvm.intr.vp.select", [MASK, A, B, int32(4)], np.where(MASK, A, B))
    yield row("llvm.intr.vp.merge", [MASK, A, B, int32(2)], np.append(A[:1], B[1:]))
    yield row("llvm.fcmp", [X, Y], X < Y, attributes="predicate = 4 : i64")
    yield row("llvm.bitcast", [X], X.view(int32))
    yield row("llvm.freeze", [A], A)
    yield row("llvm.extractelement", [A, int32(2)], A[2])
    yield row("llvm.insertelement", [A, B[0], int32(0)], np.append(B[0], A[1:]))
    yield row(
        "llvm.shufflevector", [A, B], int32([B[1], A[0]]), attributes="mask = array<i32: 5, 0>"
    )


def llvm_real_intrinsics():
    unary = {
        name: getattr(np, name)
        for name in [
            "acos",
            "asin",
            "atan",
            "cos",
            "cosh",
            "sin",
            "sinh",
            "tan",
            "tanh",
            "exp",
            "exp2",
            "fabs",
        ]
    }
    for name, formula in (unary | {"exp10": lambda x: 10**x}).items():
        yield row(f"llvm.intr.{name}", [X], formula(X))
    for name in "log", "log10", "log2", "sqrt":
        yield row(f"llvm.intr.{name}", [abs(Y)], getattr(np, name)(abs(Y)))
    away = float32([3, -2, 3, 7])
    rounded = {"ceil": np.ceil(Y), "floor": np.floor(Y), "trunc": np.trunc(Y), "round": away}
    for name, value in (
        rounded | dict.fromkeys(["rint", "nearbyint", "roundeven"], np.rint(Y))
    ).items():
        yield row(f"llvm.intr.{name}", [Y], value)
    for name, value in {"lrint": 2, "llrint": 2, "lround": 3, "llround": 3}.items():
        yield row(f"llvm.intr.{name}", [Y[0]], int64(value))
    holed = float32([np.nan, 2, 1, 9])
    binary = {"maximum": np.maximum, "minimum": np.minimum, "maxnum": np.fmax, "minnum": np.fmin}
    for name, formula in (
        binary | {"atan2": np.atan2, "copysign": np.copysign, "pow": np.power}
    ).items():
        yield row(f"llvm.intr.{name}", [holed, Y], formula(holed, Y))
    yield row("llvm.intr.powi", [Y, int32(3)], Y**3)
    yield row("llvm.intr.ldexp", [Y[0], B[0]], np.ldexp(Y[0], B[0]))
    yield row("llvm.intr.frexp", [Y[0]], *np.frexp(Y[0]), struct=True)
    yield row("llvm.intr.sincos", [X], np.sin(X), np.cos(X), struct=True)
    yield row("llvm.intr.is.fpclass", [holed], np.isnan(holed), attributes="bit = 3 : i32")
    quiet, strict = "fpExceptionBehavior = 0 : i64", "llvm.intr.experimental.constrained"
    yield row(f"{strict}.fpext", [X], float64(X), attributes=quiet)
    for name, x, value in (
        ("fptrunc", float64(X), X),
        ("sitofp", A, float32(A)),
        ("uitofp", A, float32(UA)),
    ):
        yield row(f"{strict}.{name}", [x], value, attributes=f"{quiet}, roundingmode = 1 : i64")
    sizes = "lhs_rows = 2 : i32, lhs_columns = 2 : i32, rhs_columns = 2 : i32"
    yield row(
        "llvm.intr.matrix.multiply",
        [X, Y],
        (Y.reshape(2, 2) @ X.reshape(2, 2)).ravel(),
        attributes=sizes,
    )
    yield row(
        "llvm.intr.matrix.transpose",
        [X],
        X[[0, 2, 1, 3]],
        attributes="rows = 2 : i32, columns = 2 : i32",
    )


def llvm_integer_intrinsics():
    for sign, a, b in ("s", A, B), ("u", UA, UB):
        least, most = np.iinfo(a.dtype).min, np.iinfo(a.dtype).max
        wide = a.astype(object)
        for name, exact in {
            "add": wide + b,
            "sub": wide - b,
            "mul": wide * b,
            "shl": wide << BY,
        }.items():
            held = np.clip(exact, least, most)
            if name != "mul":
                yield row(
                    f"llvm.intr.{sign}{name}.sat",
                    [A, BY if name == "shl" else B],
                    held.astype(a.dtype),
                )
            if name != "shl":
                yield row(
                    f"llvm.intr.{sign}{name}.with.overflow",
                    [A, B],
                    uint32(exact % 2**32),
                    held != exact,
                    struct=True,
                )
        yield row(f"llvm.intr.{sign}cmp", [A, B], int8(np.sign(wide - b)))
    bits = [f"{x:032b}" for x in UA]
    defined = "is_zero_poison = false"
    yield row("llvm.intr.abs", [A], abs(A), attributes="is_int_min_poison = false")
    yield row("llvm.intr.ctlz", [A], int32([b.index("1") for b in bits]), attributes=defined)
    yield row("llvm.intr.cttz", [A], int32([b[::-1].index("1") for b in bits]), attributes=defined)
    yield row("llvm.intr.ctpop", [A], int32([b.count("1") for b in bits]))
    yield row("llvm.intr.bitreverse", [A], uint32([int(b[::-1], 2) for b in bits]))
    yield row("llvm.intr.bswap", [A], A.byteswap())
    both = int64(A) << 32 | UB
    yield row("llvm.intr.fshl", [A, B, BY], int32(both << BY >> 32))
    yield row("llvm.intr.fshr", [A, B, BY], int32(both >> BY))
    yield row("llvm.intr.expect", [B[0], B[1]], B[0])
    yield row(
        "llvm.intr.expect.with.probability", [B[0], B[1]], B[0], attributes="prob = 0.5 : f64"
    )
    yield row("llvm.intr.ssa.copy", [B[0]], B[0])
    yield row("llvm.intr.is.constant", [B[0]], np.False_)
    yield row("llvm.intr.get.active.lane.mask", [B[0], B[1]], np.arange(4) < 3)
    yield row("llvm.intr.vector.extract", [A], A[2:], attributes="pos = 2 : i64")
    yield row(
        "llvm.intr.vector.insert", [A, B[:2]], np.append(A[:2], B[:2]), attributes="pos = 2 : i64"
    )
    yield row("llvm.intr.vector.interleave2", [A, B], np.stack([A, B], 1).ravel())
    yield row("llvm.intr.vector.deinterleave2", [A], A[::2], A[1::2], struct=True)
    yield row("llvm.intr.vscale", [], int64(1), on="aarch64")


def arm_operations():
    """A scalable vector has 128 bits in these runs."""
    p, q = int8(np.arange(16) * 15 - 100), int8(np.arange(16) * -13 + 90)
    h, sums = np.arange(8).astype(bfloat16), float32([1, 2, 3, 4])

    def arm(name, operands, *wanted, **more):
        return row(name, operands, *wanted, on="aarch64", **more)

    def matrices(a, b):
        return (a.reshape(2, -1) @ b.reshape(2, -1).T).ravel()

    def dots(a, b):
        return (a * b).reshape(4, 4).sum(1, dtype=int32)

    signs = {"s": (p, q), "u": (uint8(p), uint8(q)), "us": (uint8(p), q)}
    for sign, (a, b) in signs.items():
        for prefix in "arm_neon.intr.", "arm_sve.", "arm_sve.intr.":
            yield arm(f"{prefix}{sign}mmla", [B, p, q], B + matrices(int32(a), int32(b)))
            if sign == "s" or (sign == "u" and "sve" in prefix):
                yield arm(f"{prefix}{sign}dot", [B, p, q], B + dots(int32(a), int32(b)))
    yield arm(
        "arm_neon.2d.sdot", [B, p.reshape(4, 4), q.reshape(4, 4)], B + dots(int32(p), int32(q))
    )
    yield arm("arm_neon.intr.smull", [p[:8], q[:8]], int16(p[:8]) * q[:8])
    for dialect in "arm_neon", "arm_sve":
        yield arm(f"{dialect}.intr.bfmmla", [sums, h, h], sums + matrices(float32(h), float32(h)))
    names = {
        "add": "addi",
        "sub": "subi",
        "mul": "muli",
        "sdiv": "divi_signed",
        "udiv": "divi_unsigned",
    }
    names |= {"fadd": "addf", "fsub": "subf", "fmul": "mulf", "fdiv": "divf"}
    for name, masked in names.items():
        a, b, value = (X, Y, REAL[name]) if name in REAL else (A, B, int32(INTEGER[name]))
        for full in f"arm_sve.intr.{name}", f"arm_sve.masked.{masked}":
            yield arm(full, [MASK, a, b], np.where(MASK, value, a))
    wide = np.kron(MASK, [1, 0, 0, 0]).astype(bool)
    for to, back in (
        ("convert_to_svbool", "convert_from_svbool"),
        ("intr.convert.to.svbool", "intr.convert.from.svbool"),
    ):
        yield arm(f"arm_sve.{to}", [MASK], wide)
        yield arm(f"arm_sve.{back}", [wide], MASK)
    for name in "dupq_lane", "intr.dupq_lane":
        yield arm(f"arm_sve.{name}", [A], A, attributes="lane = 0 : i64")
    yield arm("arm_sve.intr.whilelt", [int64(2), int64(5)], np.arange(4) < 3)


def x86_operations():
    """`on` is the feature that an operation needs, and the instruction that it must become."""
    x, y = float32(np.arange(16) * 1.25 - 7), float32(np.arange(16) % 3)
    h, bits = x.astype(bfloat16), int16(0x0FF0)
    chosen = (bits >> np.arange(16) & 1).astype(bool)
    a, b = int32(np.arange(16) * 2), int32(np.arange(16) * 3)
    p = int8(np.arange(16) * 15 - 100)

    def x86(name, on, operands, *wanted):
        return row(f"x86vector.{name}", operands, *wanted, on=on)

    yield x86("avx.rsqrt", "avx vrsqrtps", [np.full(8, np.inf, float32)], np.zeros(8, float32))
    yield x86(
        "avx.intr.dot", "avx vdpps", [x[:8], y[:8]], (x * y)[:8].reshape(2, 4).sum(1).repeat(4)
    )
    yield x86(
        "avx.dot.i8",
        "avxvnniint8 vpdpbssd",
        [B, p, p],
        B + (int32(p) * p).reshape(4, 4).sum(1, dtype=int32),
    )
    yield x86("avx512.cvt.packed.f32_to_bf16", "avx512bf16 vcvtneps2bf16", [x], h)
    yield x86(
        "avx512.dot", "avx512bf16 vdpbf16ps", [y[:8], h, h], y[:8] + (x * x).reshape(8, 2).sum(1)
    )
    yield x86(
        "avx512.mask.compress", "avx512f vcompressps", [chosen, x, y], np.append(x[chosen], y[8:])
    )
    yield x86(
        "avx512.vp2intersect",
        "avx512vp2intersect vp2intersectd",
        [a, b],
        np.isin(a, b),
        np.isin(b, a),
    )
    # The last operand asks for the current rounding mode, and `1` for rounding down.
    yield x86(
        "avx512.mask.rndscale",
        "avx512f vrndscaleps",
        [x, 1, y, bits, 4],
        np.where(chosen, np.floor(x), y),
    )
    yield x86(
        "avx512.mask.scalef", "avx512f vscalefps", [x, y, y, bits, 4], np.where(chosen, x * 2**y, y)
    )


COMPARED = integer_operations, real_operations, complex_operations, linalg_operations
COMPUTED = (
    llvm_instructions,
    llvm_real_intrinsics,
    llvm_integer_intrinsics,
    arm_operations,
    x86_operations,
)
