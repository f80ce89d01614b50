"""Runs a seeded sample of PyTorch's own operator tests through the backend, against eager mode.

PYTHONPATH=build/python build/frameworks/bin/python tests/frameworks/opinfo.py --help
"""

import argparse
import collections
import contextlib
import itertools
import random
import re
import sys
import warnings

import kernwright.torch
import torch
from kernwright.errors import UnsupportedError
from torch.testing._internal import common_methods_invocations as operators
from torch.utils import _pytree as pytree

TOLERANCES = {
    torch.bfloat16: 4e-2,
    torch.float16: 5e-3,
    torch.float64: 1e-7,
    torch.complex128: 1e-7,
}
OTHER_TYPES = (
    *(torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float64, torch.complex64),
)
WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.float32: torch.float64}
UNDEFINED = re.compile(r"empty|resize_")  # their elements may be anything
# With an infinity or a NaN, their results are undefined or depend on the algorithm.
FINITE_ONLY = re.compile(
    r"fft|cholesky|sorted|_mean$|group_norm|attention|^(byte|char|short|int|long)$"
)
ANY_OF_EQUALS = (
    "topk",
    "kthvalue",
    "median",
)  # may give the index of any of several equal elements

# Dynamo cannot trace this seeding, and `judge` does its own.
operators.wrapper_set_seed = lambda function, *args, **kwargs: function(*args, **kwargs)


def cases(seed, pattern="", dtype=None):
    """For each operator one sample: of float32 half the time, and else of another of its types."""
    for op in operators.op_db:
        if UNDEFINED.search(op.name) or not re.search(pattern, op.full_name):
            continue
        chance = random.Random(f"{seed} {op.full_name}")
        offered = op.supported_dtypes("cpu")
        others = [other for other in OTHER_TYPES if other in offered]
        chosen = dtype or chance.choice(others + [torch.float32] * max(len(others), 1))
        if chosen in offered:
            yield op, chosen, chance


def with_gradients(function, tensors):
    torch.manual_seed(0)
    results = function(*tensors)
    leaves = [x for x in pytree.tree_leaves(results) if getattr(x, "requires_grad", False)]
    wanted = [x for x in tensors if x.requires_grad]
    if not leaves:
        return results
    seeds = [torch.linspace(-1, 2, x.numel()).to(x.dtype).view(x.shape) for x in leaves]
    found = torch.autograd.grad(leaves, wanted, seeds, allow_unused=True, materialize_grads=True)
    return results, found


def difference(got, want, dtype):
    """In words; nothing if they agree. Integers must be equal, and types and shapes too."""
    if len(got := pytree.tree_leaves(got)) != len(want := pytree.tree_leaves(want)):
        return f"{len(got)} results for {len(want)}"
    for ours, theirs in zip(got, want, strict=True):
        tolerance = slack = 0
        if torch.is_tensor(theirs) and (theirs.is_floating_point() or theirs.is_complex()):
            tolerance = max(TOLERANCES.get(kind, 1e-4) for kind in (theirs.dtype, dtype))
            sizes = theirs.detach().to_dense().abs().double().nan_to_num(0, 0)
            slack = tolerance * max(min(float(sizes.max()), 10) if sizes.numel() else 0, 0.1)
        try:
            if torch.is_tensor(theirs) or ours != theirs:
                torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=slack, equal_nan=True)
        except (AssertionError, TypeError) as error:
            return str(error)
    return ""


def is_as_exact(got, want, exact):
    """For a sum that cancels, or a kernel that rounds each step: a wider type has the last word."""
    for ours, theirs, true in zip(*map(pytree.tree_leaves, (got, want, exact)), strict=True):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return False
        if difference(ours, theirs, ours.dtype) and difference(
            ours, true.to(ours.dtype), ours.dtype
        ):
            our_error, their_error = ((x.double() - true).abs().max() for x in (ours, theirs))
            if not ours.is_floating_point() or not our_error <= 4 * their_error:
                return False
    return True


def with_extremes(tensor, chance):
    """A copy in which a few elements are NaN, infinite or zero."""
    if not tensor.is_floating_point() or tensor.layout != torch.strided or tensor.numel() < 4:
        return tensor
    flat = tensor.detach().flatten().clone()
    for value in chance.sample([torch.nan, torch.inf, -torch.inf, 0.0], 2):
        flat[chance.randrange(len(flat))] = value
    return flat.view(tensor.shape)


def bind(op, sample):
    """The operator as a function of the sample's tensors alone, and those."""
    leaves, tree = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [i for i, leaf in enumerate(leaves) if torch.is_tensor(leaf)]
    others = [None if torch.is_tensor(leaf) else leaf for leaf in leaves]
    operator, is_first_alone = op.op, op.name in ANY_OF_EQUALS

    def function(*tensors):
        filled = list(others)
        for i, place in enumerate(places):
            filled[place] = tensors[i]
        first, args, kwargs = pytree.tree_unflatten(filled, tree)
        results = operator(first, *args, **kwargs)
        return results[0] if is_first_alone and isinstance(results, tuple) else results

    return function, [leaves[i] for i in places]


def attempt(function, tensors, want, dtype, **settings):
    torch._dynamo.reset()
    try:
        got = with_gradients(torch.compile(function, fullgraph=True, **settings), tensors)
    except Exception as error:
        cause = getattr(error, "inner_exception", error)
        return "refused" if isinstance(cause, UnsupportedError) else "failed", repr(cause)[:400]
    reason = difference(got, want, dtype)
    if reason and dtype in WIDER:
        with contextlib.suppress(RuntimeError, ValueError):
            wide = [x.to(WIDER[dtype]) if x.dtype == dtype else x for x in tensors]
            reason = "" if is_as_exact(got, want, with_gradients(function, wide)) else reason
    return "wrong" if reason else "passed", reason


def judge(op, dtype, chance, *, backward=False, dynamic=False, extremes=False, **options):
    """Gives passed, refused, failed or wrong, and why; or untried, if PyTorch cannot trace it."""
    torch.manual_seed(chance.randrange(2**31))
    backward = backward and op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    backward = backward and (dtype.is_floating_point or dtype.is_complex)
    samples = list(itertools.islice(op.sample_inputs_func(op, "cpu", dtype, backward), 100))
    if not samples:
        return "untried", "it has no samples"
    sample = chance.choice(samples)
    function, tensors = bind(op, sample)
    if extremes and tensors and not FINITE_ONLY.search(op.name):
        tensors[0] = with_extremes(tensors[0], chance)
    try:
        want = with_gradients(function, tensors)
    except Exception as error:
        return "untried", f"eager mode fails: {error}"
    case = function, tensors, want, dtype
    outcome, reason = attempt(*case, dynamic=dynamic, backend="kernwright", options=options)
    if outcome in ("passed", "refused"):
        return outcome, reason
    if attempt(*case, dynamic=dynamic, backend="aot_eager")[0] != "passed":
        return "untried", f"so it is with PyTorch's own tracing alone: {reason}"
    return outcome, f"{reason}; {sample.summary()[:300]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of the operators' names")
    parser.add_argument("--seed", type=int, nargs="+", default=[0])
    parser.add_argument("--share", type=float, default=1, help="of the operators")
    parser.add_argument("--dtype", type=lambda name: getattr(torch, name))
    parser.add_argument("--backward", action="store_true", help="compare the gradients too")
    parser.add_argument("--dynamic", action="store_true", help="with dynamic shapes")
    parser.add_argument("--extremes", action="store_true", help="with NaNs and infinities")
    parser.add_argument("--interpret", action="store_true", help="test the conversion alone")
    given = vars(parser.parse_args())
    pattern, seeds, share, dtype = map(given.pop, ("pattern", "seed", "share", "dtype"))
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    counts = collections.Counter()
    for seed in seeds:
        for op, chosen, chance in cases(seed, pattern, dtype):
            if chance.random() < share:
                outcome, reason = judge(op, chosen, chance, cache=False, **given)
                counts[outcome] += 1
                print(outcome, op.full_name, chosen, seed, *reason.split(), flush=True)
    tried = counts.total() - counts["untried"]
    print(f"{counts['passed'] / max(tried, 1):.1%} of {tried} pass: {dict(counts)}")
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    assert kernwright.torch
    sys.exit(main())
