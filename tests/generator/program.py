"""A generated program: its functions, the arguments to call it with, and what to expect."""

from dataclasses import dataclass, field

from .ir import Function, statements_in


@dataclass(eq=False)
class Program:
    seed: int
    entry: Function
    callees: list = field(default_factory=list)
    globals: list = field(default_factory=list)  # lines
    data: dict = field(default_factory=dict)  # an array for each parameter of the entry, by name
    tolerances: dict = field(default_factory=dict)  # of the results that are not exact, by name
    has_state: bool = False  # so a second call may give another answer
    may_fail: bool = False  # it does on purpose what the manual says is checked
    is_large: bool = False  # enough to be packed and threaded

    @property
    def name(self):
        return self.entry.name

    @property
    def functions(self):
        return [*self.callees, self.entry]

    @property
    def entries(self):
        return [function.name for function in self.functions if function.public]

    @property
    def arguments(self):
        return [self.data[value.name] for value in self.entry.parameters]

    @property
    def statements(self):
        return [s for function in self.functions[::-1] for s in statements_in(function.body)]

    def text(self):
        lines = [line for function in self.functions for line in function.lines()]
        return "\n".join([*self.globals, *lines, ""])
