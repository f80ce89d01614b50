"""Tasks of the async dialect. No statement leaves one running that could race with a later one."""

from ..ir import INDEX, Dim, Type, commas, memref, tensor, typed
from .control import call, fill, handed_on, rounds
from .expressions import add, condition, select
from .rules import rule

TOKEN, GROUP = Type("!async.token"), Type("!async.group")


def future_of(type_):
    return Type(f"!async.value<{type_}>")


def spawn(s, body, results, after=(), unwrapped=()):
    """Gives the token and the values. `unwrapped` pairs values with the body's names for them."""
    types = [future_of(value.type) for value in results]
    body.emit(f"async.yield {typed(results)}")
    operands = commas(f"{future} as {name}: {future.type}" for future, name in unwrapped)
    head = f"async.execute [{commas(after)}] ({operands})"
    return s.ops([TOKEN, *types], f"{head}{f' -> ({commas(types)})' * bool(types)} {{", body, "}")


def await_value(s, future, type_):
    return s.op(type_, f"async.await {future} : {future.type}")


def passable(s, value):
    """A task cannot give a tensor."""
    if value.type.kind != "tensor":
        return value
    buffer = s.uninitialised(memref(value.element, value.dims))
    operands = f"{value} in writable {buffer} : ({value.type}, {buffer.type}) -> ()"
    s.emit(f"bufferization.materialize_in_destination {operands}")
    return buffer


@rule(2, nests=True)
def awaited_task(s):
    if s.dice.on_gpu:
        return []
    body = s.inner()
    fill(body)
    made = [v for v in handed_on(body) if v.type.kind != "memref" and not v.type.layout]
    results = [passable(body, value) for value in made]
    token, *futures = spawn(s, body, results)
    s.emit(f"async.await {token} : {TOKEN}")
    values = [await_value(s, f, result.type) for f, result in zip(futures, results, strict=True)]
    return [
        s.convert("bufferization.to_tensor", v, tensor(v.element, v.dims))
        if v.type.kind == "memref"
        else v
        for v in values
    ]


class TaskGraph:
    """Values that hold buffers of one type, which tasks make from each other and never change."""

    def __init__(self, s):
        self.dice, self.step = s.dice, s.fresh(Type("i32"))
        self.buffer = memref("i32", [Dim(s.dice.choice([1, 5, 200]), s.dice.chance(0.3))])
        self.given = s.argument(self.buffer)

    def number(self, s, buffer):
        return s.load(buffer, [s.index(0)])

    def new_buffer(self, s, number):
        buffer = s.uninitialised(self.buffer)
        s.emit(f"linalg.fill ins({number} : i32) outs({buffer} : {buffer.type})")
        return buffer

    def task(self, s, futures, depth):
        dice, body = self.dice, s.inner()
        unwrapped = [(future, s.new(self.buffer)) for future in dice.some(futures[-2:], 0.5)]
        buffers = [name for _, name in unwrapped] + dice.some([self.given], 0.3)
        if futures and dice.chance(0.5):
            buffers.append(await_value(body, self.future(body, futures, depth + 1), self.buffer))
        if dice.chance(0.3):
            buffers.append(self.new_buffer(s, self.step))
        total = self.step
        for buffer in buffers:
            total = add(body, total, self.number(body, buffer))
        result = dice.choice(buffers) if buffers and dice.chance(0.3) else None
        return spawn(s, body, [result or self.new_buffer(body, total)], (), unwrapped)[1]

    def branch(self, s, futures, depth):
        arms = s.inner(), s.inner()
        for arm in arms:
            arm.emit(f"scf.yield {typed([self.future(arm, futures, depth + 1)])}")
        head = f"scf.if {condition(s)} -> {futures[0].type} {{"
        return s.op(futures[0].type, head, arms[0], "} else {", arms[1], "}")

    def loop(self, s, futures, depth):
        body, start, carried = s.inner(), self.dice.choice(futures), s.new(futures[0].type)
        body.emit(f"scf.yield {typed([self.future(body, [*futures, carried], depth + 1)])}")
        bounds = f"{s.new(INDEX)} = {s.index(0)} to {s.known(rounds(s))} step {s.index(1)}"
        head = f"scf.for {bounds} iter_args({carried} = {start}) -> {start.type} {{"
        return s.op(start.type, head, body, "}")

    def grouped(self, s, futures, _):
        group = s.op(GROUP, f"async.create_group {s.index(len(futures))} : {GROUP}")
        for future in futures:
            s.op(INDEX, f"async.add_to_group {future}, {group} : {future.type}")
        s.emit(f"async.await_all {group}")
        return self.dice.choice(futures)

    def chosen(self, s, futures, _):
        return select(s, condition(s), self.dice.choice(futures), self.dice.choice(futures))

    def called(self, s, futures, _):
        callee = s.callee()
        received = [callee.receive(self.dice.choice(futures)) for _ in range(2)]
        callee.function.results = [self.chosen(callee, received, 0)]
        return call(s, callee, callee.operands)[0]

    def future(self, s, futures, depth):
        if depth > 2 or self.dice.chance(0.15):
            return self.dice.choice(futures)
        makers = [self.task] * 4 + [self.branch, self.loop, self.grouped, self.chosen, self.called]
        return self.dice.choice(makers)(s, futures, depth)


@rule()
def task_graph(s):
    """Some tasks may still be running when the call's own work ends."""
    if s.dice.on_gpu:
        return []
    graph = TaskGraph(s)
    futures = [graph.task(s, [], 0)]
    for _ in range(s.dice.randint(1, 4)):
        futures.append(graph.future(s, futures, 0))
    buffers = [await_value(s, f, graph.buffer) for f in [futures[-1], *s.dice.some(futures, 0.3)]]
    return [buffer if s.dice.chance(0.4) else graph.number(s, buffer) for buffer in buffers]
