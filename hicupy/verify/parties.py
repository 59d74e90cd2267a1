"""One of the accesses that a checking kernel reports."""

from __future__ import annotations

from hicupy.checks.lowering import Checking
from hicupy.checks.sites import Loop, Use
from hicupy.verify.elements import Event
from hicupy.verify.report import Party

_ACTIONS = {
    Use.READ: "reads",
    Use.PEEK: "reads",
    Use.UPDATE: "updates",
    Use.REDUCE: "updates",
    Use.ATOMIC: "atomically updates",
    Use.LOAD: "loads",
    Use.SKIP: "loads",
    Use.STORE: "stores",
}


class Access:
    def __init__(self, told: Event, checking: Checking) -> None:
        tables = checking.tables
        self.site, self.use = tables.sites[told["site"]], Use(told["use"])
        self.span = self.site.span if self.site.span.file else checking.kernel.span
        self.iterations: list[tuple[Loop, int]] = [
            (tables.loops[loop], index) for loop, index, _ in reversed(told["iterations"])
        ]
        self.runs: list[int] = [run for _, _, run in reversed(told["iterations"])]
        self.thread = (told["block"], told["thread"]) if checking.kernel.has_geometry else None
        self.action = _ACTIONS.get(self.use, "writes")
        self.is_move = self.use in (Use.LOAD, Use.SKIP, Use.STORE)

    @property
    def who(self) -> str:
        thread = f"thread {self.thread[1]} of block {self.thread[0]}" if self.thread else ""
        if not self.iterations or self.is_move:
            return thread or "the code outside its partitioned loops"
        indices = ", ".join(f"{loop.name} = {index}" for loop, index in self.iterations)
        return f"iteration {indices}" + f" ({thread})" * bool(thread)

    @property
    def party(self) -> Party:
        indices = [(loop.name, index) for loop, index in self.iterations]
        return Party(self.span.file, self.span.line, self.action, indices, *self.thread or ())

    def dividing_loop(self, other: Access) -> Loop | None:
        """The outermost loop in whose different iterations the two accesses are."""
        for (loop, index), (other_loop, other_index) in zip(self.iterations, other.iterations, strict=False):
            if loop != other_loop:
                break
            if index != other_index:
                return loop
        return None

    def repeated_loop(self, other: Access) -> Loop | None:
        """The loop in whose different runs they are, if an ordinary loop around it repeats it."""
        for depth, (one, two) in enumerate(zip(self.iterations, other.iterations, strict=False)):
            if one[0] == two[0] and self.runs[depth] != other.runs[depth]:
                return one[0]
            if one != two:
                break
        return None
