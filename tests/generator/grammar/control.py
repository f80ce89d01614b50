"""Branches, loops and calls, which carry values of every kind."""

from ..dice import TINY
from ..elements import INTEGERS, is_complex, is_real, limits, wrap
from ..ir import BOOL, INDEX, Dim, Type, commas, typed, types_of
from .expressions import add, cast, compare, condition, expression, select
from .rules import rule


def any_value(s):
    value = s.find(bool) if s.dice.chance(0.8) else None
    return value or (s.array() if s.dice.chance(0.7) else s.scalar())


def fill(s, received=()):
    """Writes a region's statements."""
    for value in received:
        s.offer(value)
    s.statements(s.dice.choice([0, 1, 1, 1, 2]))


def changed(s, type_):
    """Some value of the type, which is often a new one."""
    value = s.value(type_, reuse=0.95)
    is_arithmetic = type_.kind == "scalar" or not (
        type_.kind == "memref" or is_complex(type_.element)
    )
    if is_arithmetic and s.dice.chance(0.6 if value not in s.values or not value.used else 0.4):
        value = s.offer(expression(s, [value, s.value(type_)], steps=1))
        value.used = True
    return value


def handed_on(s):
    """What a region made, perhaps with what it made it from, and perhaps twice."""
    values = s.unused()[-2:] or [changed(s, any_value(s).type)]
    values += s.dice.some([value for value in s.values if value not in values][-2:], 0.4)
    return s.dice.shuffled(values + s.dice.some(values, 0.2))


def finish(s, types, terminator="scf.yield"):
    s.emit(f"{terminator} {typed([changed(s, type_) for type_ in types])}")


def alternatives(s, count, terminator="scf.yield"):
    """Regions that give values of the same types."""
    first, *others = (s.inner() for _ in range(count))
    fill(first)
    values = handed_on(first)
    first.emit(f"{terminator} {typed(values)}")
    types = [value.type for value in values]
    for region in others:
        region.statements(s.dice.chance(0.3))
        finish(region, types, terminator)
    return types, s.dice.shuffled([first, *others])


def branch_on(s, holds):
    types, (then, otherwise) = alternatives(s, 2)
    return s.ops(types, f"scf.if {holds} -> ({commas(types)}) {{", then, "} else {", otherwise, "}")


@rule(4, nests=True)
def branch(s):
    return branch_on(s, condition(s))


@rule(nests=True)
def switch(s):
    cases = s.dice.sample([0, 1, 2, 3, 7, -1, 2**32], s.dice.randint(1, 2))
    chosen = s.dice.choice(cases) + s.dice.choice([0, 0, 1, 2**32, -(2**32)])
    key = s.known(chosen) if s.dice.chance(0.7) else s.value(INDEX)
    types, regions = alternatives(s, len(cases) + 1)
    labels = [*(f"case {case} {{" for case in cases), "default {"]
    parts = [part for pair in zip(labels, regions, strict=True) for part in (*pair, "}")]
    return s.ops(types, f"scf.index_switch {key} -> {commas(types)}", *parts)


@rule(nests=True)
def branch_between_blocks(s):
    holds, join = condition(s), f"^{s.symbol('join')}"
    first, second = s.inner(), s.inner()
    fill(first)
    values = handed_on(first)
    types = [value.type for value in values]
    first.emit(f"cf.br {join}({typed(values)})")
    second.emit(f"cf.br {join}({typed([changed(second, type_) for type_ in types])})")
    joined = [s.new(type_) for type_ in types]
    return s.ops(
        types,
        f"scf.execute_region -> ({commas(types)}) {{",
        [f"cf.cond_br {holds}, {join}_a, {join}_b"],
        *(f"{join}_a:", first, f"{join}_b:", second),
        f"{join}({commas(value.declaration for value in joined)}):",
        [f"scf.yield {typed(joined)}"],
        "}",
    )


@rule(nests=True)
def loop_between_blocks(s):
    """As a front end with no structured control flow writes it."""
    start, test = any_value(s), f"^{s.symbol('test')}"
    head, body, left, x = s.inner(), s.inner(), s.new(INDEX), s.new(start.type)
    if s.dice.chance(0.5):
        goes_on = compare(head, left, head.index(0), "ne")
        head.emit(f"cf.cond_br {goes_on}, {test}_body, {test}_end")
    else:
        key = cast(head, left, "i32")
        head.emit(f"cf.switch {key} : i32, [default: {test}_body, 0: {test}_end]")
    fill(body, [x])
    body.emit(f"cf.br {test}({typed([add(body, left, body.index(-1)), changed(body, x.type)])})")
    return s.op(
        x.type,
        f"scf.execute_region -> {x.type} {{",
        [f"cf.br {test}({typed([s.known(rounds(s)), start])})"],
        *(f"{test}({left.declaration}, {x.declaration}):", head, f"{test}_body:", body),
        *(f"{test}_end:", [f"scf.yield {typed([x])}"], "}"),
    )


@rule(0.5, nests=True, outermost=True)
def affine_branch(s):
    operands = commas(s.known(s.dice.randint(-2, 6)) for _ in range(2))
    tests = s.dice.sample(["d0 - d1 >= 0", "d0 mod 2 == 0", "3 - d1 floordiv 2 >= 0", "d0 >= 0"], 2)
    types, (then, otherwise) = alternatives(s, 2, "affine.yield")
    head = f"affine.if affine_set<(d0, d1) : ({commas(tests)})>({operands}) -> ({commas(types)}) {{"
    return s.ops(types, head, then, "} else {", otherwise, "}")


@rule()
def select_whole(s):
    x = any_value(s)
    return select(s, condition(s), x, s.value(x.type, reuse=0.5))


def rounds(s):
    return s.dice.choice([0, 1, 2, 2, 3, 5] if s.dice.budget == TINY else [1, 2, 2])


def loop_body(s, counter):
    """The region, the values that it starts from, its names for them, and what it yields."""
    body, starts = s.inner(), [any_value(s) for _ in range(s.dice.randint(1, 2))]
    starts += [s.value(start.type, reuse=0.5) for start in s.dice.some(starts, 0.3)]
    carried = [s.new(start.type) for start in starts]
    fill(body, [counter, *carried])
    made = [value for value in body.unused() if value not in (counter, *carried)]
    ends = [changed(body, start.type) for start in starts]
    for value in made[-2:]:
        if not value.used:
            starts.append(s.value(value.type, reuse=0.5))
            carried.append(s.new(value.type))
            ends.append(value)
    pairs = commas(f"{name} = {start}" for name, start in zip(carried, starts, strict=True))
    return body, f"iter_args({pairs}) -> ({types_of(ends)})", ends


def counted_range(s, element, unsigned):
    """Bounds and a step that may span the whole type, though the counter never wraps."""
    dice, count = s.dice, rounds(s)
    least, greatest = limits(element)
    least, greatest = (0, greatest - least) if unsigned else (least, greatest)
    step = dice.choice([1, 1, 2, 3])
    low = dice.choice([0, 0, 1, max(least, -3)])
    if dice.chance(0.1 if element == "index" else 0.6) and not dice.on_gpu:
        step = min((greatest - least) // (count + 1), limits(element)[1])
        low = least + dice.randrange(step)
    high = low + count * step - dice.choice([0, dice.randrange(step)])
    return low, max(high, least), step


@rule(5, nests=True)
def counted_loop(s):
    dice = s.dice
    type_ = INDEX if dice.chance(0.7) else Type(dice.choice(INTEGERS))
    unsigned, counter = type_ != INDEX and dice.chance(0.2), s.new(type_)
    write = s.known if dice.chance(0.5) else lambda number, type_: s.constant(type_, number)
    low, high, step = (
        write(wrap(number, type_.element), type_)
        for number in counted_range(s, type_.element, unsigned)
    )
    body, carried, ends = loop_body(s, counter)
    body.emit(f"scf.yield {typed(ends)}")
    head = f"scf.for{' unsigned' * unsigned} {counter} = {low} to {high} step {step} {carried}"
    head += " {" if type_ == INDEX else f" : {type_} {{"
    return s.ops([end.type for end in ends], head, body, "}")


@rule(nests=True)
def affine_loop(s):
    counter, low, step = s.new(INDEX), s.dice.randint(-1, 1), s.dice.randint(1, 2)
    body, carried, ends = loop_body(s, counter)
    body.emit(f"affine.yield {typed(ends)}")
    head = f"affine.for {counter} = {low} to {low + rounds(s) * step} step {step} {carried} {{"
    return s.ops([end.type for end in ends], head, body, "}")


@rule(3, nests=True)
def while_loop(s):
    dice, count = s.dice, Type(s.dice.choice(["i32", "index"]))
    starts = [s.known(rounds(s), count), *(any_value(s) for _ in range(dice.randint(1, 2)))]
    before, after = s.inner(), s.inner()
    left, *carried = names = [s.new(start.type) for start in starts]
    goes_on = compare(before, left, before.constant(count, 0), dice.choice(["sgt", "ne"]))
    for value in carried:
        before.offer(value)
    made = branch_on(before, goes_on) if dice.chance(0.3) else []
    before.statements(dice.chance(0.4))
    passed = [left, *carried, *made, *before.unused()[len(carried) :][-1:]]
    passed += dice.some(passed[1:], 0.35)
    before.emit(f"scf.condition({goes_on}) {typed(passed)}")

    left, *received = parameters = [s.new(value.type) for value in passed]
    after.emit(f"^bb0({commas(value.declaration for value in parameters)}):")
    fill(after, received)
    ends = [add(after, left, after.constant(count, -1))]
    after.emit(f"scf.yield {typed(ends + [changed(after, value.type) for value in carried])}")
    pairs = commas(f"{name} = {start}" for name, start in zip(names, starts, strict=True))
    head = f"scf.while ({pairs}) : ({types_of(starts)}) -> ({types_of(passed)}) {{"
    return s.ops([value.type for value in passed], head, before, "} do {", after, "}")[1:]


@rule(0.5)
def growing_loop(s):
    """Appends to a tensor in each round, as a decoder does to its cache."""
    piece, count = s.array(ranks=(1, 2)), rounds(s)
    first, *rest = piece.dims
    grown = piece.type.shaped([Dim(first.size * (count + 1), True), *rest])
    start = s.convert("tensor.cast", piece, grown)
    body, so_far = s.inner(), s.new(grown)
    pair = s.dice.shuffled([so_far, s.value(piece.type)])
    longer = body.op(grown, f"tensor.concat dim(0) {commas(pair)} : ({types_of(pair)}) -> {grown}")
    body.emit(f"scf.yield {typed([longer])}")
    head = f"scf.for {s.new(INDEX)} = {s.index(0)} to {s.known(count)} step {s.index(1)}"
    return s.op(grown, f"{head} iter_args({so_far} = {start}) -> ({grown}) {{", body, "}")


def call(s, callee, operands):
    results = callee.function.results
    signature = f"({types_of(operands)}) -> ({types_of(results)})"
    text = f"func.call @{callee.function.name}({commas(operands)}) : {signature}"
    values = s.ops([result.type for result in results], text)
    for value, result in zip(values, results, strict=True):
        value.bound, value.writable = result.bound, result.writable
    return values


@rule(5, nests=True)
def function_call(s):
    dice, callee = s.dice, s.callee()
    shared = [any_value(s) for _ in range(dice.choice([0, 1, 1, 2]))]
    for value in shared + dice.some(shared, 0.15):
        callee.offer(callee.receive(value)).used = True
    callee.statements(dice.choice([0, 1, 1, 2, 2]))
    callee.function.results = handed_on(callee)
    values = call(s, callee, callee.operands)
    if dice.chance(0.3):
        feedback = {v.type: v for v in values if v.type.kind != "memref"}
        again = [
            feedback.get(x.type, x) if x in shared and x.bound is None else x
            for x in callee.operands
        ]
        values += call(s, callee, again)
    return values


@rule(0.5, nests=True)
def recursion(s):
    callee = s.callee()
    depth, x = callee.receive(s.known(rounds(s))), callee.receive(any_value(s))
    x.bound, x.writable = None, False
    deeper, result = callee.inner(), callee.new(x.type)
    deeper.offer(x)
    operands = [add(deeper, depth, deeper.index(-1)), changed(deeper, x.type)]
    callee.function.results = [result]
    deeper.offer(*call(deeper, callee, operands + callee.function.parameters[2:]))
    deeper.emit(f"scf.yield {typed(deeper.values[-1:])}")
    goes_on = compare(callee, depth, callee.index(0), "sgt")
    last = [f"scf.yield {typed([x])}"]
    callee.emit(f"{result} = scf.if {goes_on} -> ({x.type}) {{", deeper, "} else {", last, "}")
    return call(s, callee, callee.operands)


@rule()
def parallel_reduction(s):
    dice, counter, body = s.dice, s.new(INDEX), s.inner()
    x = s.scalar(lambda element: element in INTEGERS)
    if dice.chance(0.5):
        kind = dice.choice(["addi", "muli", "andi", "ori", "assign"])
        varying = [] if kind == "assign" else [cast(body, counter, x.element)]
        body.emit(f"affine.yield {typed([expression(body, [x, *varying], steps=1)])}")
        head = f"affine.parallel ({counter}) = (0) to ({dice.randint(1, 9)})"
        return s.op(x.type, f'{head} reduce ("{kind}") -> {x.type} {{', body, "}")
    term = expression(body, [cast(body, counter, x.element), x], steps=1)
    join, a, b = body.inner(), s.new(x.type), s.new(x.type)
    joined = join.apply(dice.choice(["addi", "muli", "xori", "maxsi", "minsi"]), a, b)
    join.emit(f"scf.reduce.return {typed([joined])}")
    arguments = f"^bb0({a.declaration}, {b.declaration}):"
    body.emit(f"scf.reduce({typed([term])}) {{", arguments, join, "}")
    limit = (
        f"({s.index(0)}) to ({s.known(dice.randint(0, 9))}) step ({s.index(dice.randint(1, 2))})"
    )
    head = f"scf.parallel ({counter}) = {limit} init ({s.value(x.type)}) -> {x.type} {{"
    return s.op(x.type, head, body, "}")


@rule()
def rows_in_parallel(s):
    source, row, body = s.array(ranks=(1, 2, 3), fits=is_real), s.new(INDEX), s.inner()
    whole, (first, *rest) = s.new(source.type), source.dims
    sizes = commas([1, *(s.size(dim) if dim.dynamic else dim.size for dim in rest)])
    corner = commas([row, *(s.index(0) if dim == Dim(0) else 0 for dim in rest)])
    place = f"[{corner}] [{sizes}] [{commas([1] * source.type.rank)}]"
    part = source.type.shaped([Dim(1), *rest])
    pieces = [
        body.op(part, f"tensor.extract_slice {array}{place} : {source.type} to {part}")
        for array in [source, *s.dice.some([whole])]
    ]
    new = expression(body, pieces, steps=1)
    insert = f"tensor.parallel_insert_slice {new} into {whole}{place} : {part} into {source.type}"
    body.emit("scf.forall.in_parallel {", [insert], "}")
    outputs = f"shared_outs({whole} = {s.value(source.type)}) -> ({source.type})"
    return s.op(source.type, f"scf.forall ({row}) in ({s.size(first)}) {outputs} {{", body, "}")


@rule(0.2)
def assertion_that_holds(s):
    s.emit(f'cf.assert {s.known(True, BOOL)}, "never false"')
