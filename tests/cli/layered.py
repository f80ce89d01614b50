"""A chain of dense layers, as the tests of whole models use it."""

import itertools

import numpy as np


def chain(rows, widths):
    """Layer i's `linalg.matmul` is on line line_of(i). `rows` may be "?"."""
    pairs = list(itertools.pairwise(widths))
    types = [f"tensor<{rows}x{width}xf32>" for width in widths]
    weights = [f"tensor<{k}x{n}xf32>" for k, n in pairs]
    parameters = "".join(f", %w{i}: {type_}" for i, type_ in enumerate(weights))
    lines = [
        f"func.func @main(%x0: {types[0]}{parameters}) -> {types[-1]} {{",
        "%c0 = arith.constant 0 : index",
        "%zero = arith.constant 0.0 : f32",
        f"%rows = tensor.dim %x0, %c0 : {types[0]}",
    ]
    for i, (x, w, y) in enumerate(zip(types, weights, types[1:], strict=False)):
        lines += [
            f"%e{i} = tensor.empty({'%rows' if rows == '?' else ''}) : {y}",
            f"%z{i} = linalg.fill ins(%zero : f32) outs(%e{i} : {y}) -> {y}",
            f"%p{i} = linalg.matmul ins(%x{i}, %w{i} : {x}, {w}) outs(%z{i} : {y}) -> {y}",
            f"%x{i + 1} = linalg.tanh ins(%p{i} : {y}) outs(%e{i} : {y}) -> {y}",
        ]
    return "\n".join([*lines, f"return %x{len(pairs)} : {types[-1]}", "}"])


def line_of(layer):
    return 7 + 4 * layer


def weights_for(widths):
    random = np.random.default_rng(0)
    pairs = itertools.pairwise(widths)
    return [random.standard_normal((k, n), np.float32) / np.float32(k**0.5) for k, n in pairs]


def chain_by_numpy(x, weights):
    for w in weights:
        x = np.tanh(x @ w)
    return x
