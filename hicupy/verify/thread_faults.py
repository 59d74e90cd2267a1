"""Reports of what a checking kernel found: races, barriers, and accesses that leave a copy or a tile."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hicupy.checks.lowering import Checking
from hicupy.checks.sites import Loop, Use
from hicupy.diagnostics import Span
from hicupy.ir import types as ty
from hicupy.verify.clauses import operator_for, with_clause, without_clause
from hicupy.verify.data_faults import fix_at, outside_copy
from hicupy.verify.elements import Array, Element, Event, bracketed, line_of, member_at
from hicupy.verify.report import Fault, Party, Remark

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
_REDUCIBLE = {"+": "+", "-": "+", "*": "*", "&": "&", "|": "|", "^": "^"}


class _Access:
    def __init__(self, told: Event, checking: Checking) -> None:
        tables = checking.tables
        self.site, self.use = tables.sites[told["site"]], Use(told["use"])
        self.span = self.site.span if self.site.span.file else checking.kernel.span
        self.iterations: list[tuple[Loop, int]] = [
            (tables.loops[loop], index) for loop, index in reversed(told["iterations"])
        ]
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


def _listed(names: Iterable[str]) -> str:
    return " and ".join(f"'{name}'" for name in dict.fromkeys(names))


def with_carried(fault: Fault, checking: Checking) -> Fault:
    """With a geometry, a wrong value often comes from a variable that each thread has for itself."""
    if not checking.tables.carried:
        return fault
    names = checking.tables.carried
    name, loop = next(iter(names.items()))
    words = f"; each thread has its own {_listed(names)}, which one iteration leaves for the next"
    operator = operator_for(name, loop, checking.written)
    if operator is None:
        hint = f"for a sum or the like, add 'reduction(+: {name})'; or do not partition this loop"
    else:
        hint = with_clause(operator, name) if operator else without_clause(name)
    return replace(fault, message=fault.message + words, fix=fix_at(loop.span, hint))


def thread_fault(event: Event, checking: Checking, types: Sequence[ty.Type]) -> Fault:
    return _Report(event, checking, types).fault()


class _Report:
    def __init__(self, event: Event, checking: Checking, types: Sequence[ty.Type]) -> None:
        self.event, self.checking, self.kernel = event, checking, checking.kernel
        self.second = _Access(event["second"], checking)
        self.first = _Access(event["first"], checking) if "first" in event else self.second
        self.array = Array.read(event, types) if "array" in event else None
        self.tile = checking.tables.tiles[event["tile"]] if "tile" in event else None
        self.element = self._element()
        self.text = self.element.text + (self.array.known_as(self.second.site.name) if self.array else "")

    def _element(self) -> Element:
        event = self.event
        if self.array:
            return self.array.element(event["offset"])
        if self.tile:
            member = member_at(self.tile.element, event["offset"])[0]
            return Element(
                self.tile.name, event["subscripts"], self.tile.name + bracketed(event["subscripts"]) + member
            )
        if "local" in event:
            local = self.checking.tables.locals[event["local"]]
            return Element(local.name, [], local.name + member_at(local.type, event["offset"])[0])
        return Element(self.second.site.name, [], f"'{self.second.site.name}'")

    def fault(self) -> Fault:
        kind, words, fix = getattr(self, f"_{self.event['event']}")()
        launch, span = self.event["launch"], self.second.span
        message = f"in kernel '{self.kernel.name}'{f', launch {launch}' * (launch > 1)}"
        message = (
            f"race on '{self.element.name}' {message}: {words}" if kind == "race" else f"{message}, {words}"
        )
        parties = tuple({id(access): access.party for access in (self.first, self.second)}.values())
        names = self.kernel.name, self.element.name or None, self.element.index
        fault = Fault(
            span.file, span.line, message, *names, kind=kind, launch=launch, accesses=parties, fix=fix
        )
        is_repeated = kind == "race" and self.first.iterations == self.second.iterations and self._is_one_site
        return with_carried(fault, self.checking) if is_repeated and self.second.use != Use.UPDATE else fault

    @property
    def _does(self) -> str:
        return f"{self.second.who} {self.second.action} {self.text}"

    @property
    def _is_one_site(self) -> bool:
        return self.first.span[:2] == self.second.span[:2]

    def _outside(self) -> tuple[str, str, Remark]:
        if self.array:
            words, fix = outside_copy(self.array, self.element)
            return "outside-section", f"{self._does}, {words}", fix
        hint = "give what the pointer leads to a 'global alloc' or a 'shape', or correct the subscript"
        words = f"{self.second.who} {self.second.action} memory with no device copy, through {self.text}"
        return "outside-section", words, fix_at(self.kernel.span, hint)

    def _outside_tile(self) -> tuple[str, str, Remark]:
        assert self.tile
        held = self.tile.name + bracketed([f"{low}:{high}" for low, high in self.event["ranges"]])
        hint = f"widen this section to all of '{self.tile.name}' that one iteration uses"
        words = f"{self.second.who} uses {self.text}, which is outside its block's tile, {held}"
        return "outside-tile", words, fix_at(self.tile.span, hint)

    def _skipped(self) -> tuple[str, str, Remark]:
        hint = f"widen the 'global alloc' of '{self.element.name}', or do not use the element"
        words = f"{self._does} from its tile, but the device copy does not hold it, so it was not loaded"
        return "outside-section", words, fix_at(self.first.span, hint)

    def _unwritten_tile(self) -> tuple[str, str, Remark]:
        assert self.tile
        hint = "add 'copyin' here, or widen it, and put '#pragma hicuda barrier' before the tile is used"
        if self.second.site.stores:
            words = f"this copies out {self.text}, which nothing wrote in its tile"
            return "undefined-copyout", words, fix_at(self.tile.span, "add 'copyin' here, or copy out less")
        return (
            "undefined-read",
            f"{self._does}, which nothing has written in its tile",
            fix_at(self.tile.span, hint),
        )

    def _divergence(self) -> tuple[str, str, Remark]:
        words = f"{self.first.who} reaches this barrier, and {self.second.who} does not"
        tables = self.checking.tables
        if tested := tables.barriers.get(self.second.span):
            words += f"; that depends on {_listed(tested)}"
        if tables.tiles:
            words += f", and leaves the tile of {_listed(tile.name for tile in tables.tiles)} unguarded"
        hint = "move the barrier out of the condition or loop in which the threads of a block differ"
        return "divergent-barrier", words, fix_at(self.second.span, hint)

    def _race(self) -> tuple[str, str, Remark]:
        first, second = self.first, self.second
        there = f" on {line_of(first.span, second.span)}" * (not self._is_one_site)
        tiled = " in its tile" * bool(self.tile)
        also = "also " * (first.action == second.action)
        return "race", f"{self._does}{tiled}, which {first.who} {also}{first.action}{there}", self._cure()

    def _cure(self) -> Remark:
        first, second, name = self.first, self.second, self.element.name
        apart = self._dividing_loop()
        one_block = bool(first.thread and second.thread and first.thread[0] == second.thread[0])
        repeated = first.iterations == second.iterations and not (first.is_move or second.is_move)
        if repeated and self._is_one_site:
            where = "a 'singular' region" if one_block else "a loop with 'over_tblock', or use one block"
            return fix_at(second.span, f"threads repeat this statement; put it in {where}")
        written = self.checking.written
        operator = operator_for(second.site.name, apart, written) if apart and not self.tile else None
        uses = {first.use, second.use}
        if apart and operator == "" and uses & {Use.READ, Use.UPDATE} and Use.ATOMIC not in uses:
            ticket = f"; if it hands out places in any order, draw them with an atomic 'slot = {name}++'"
            return fix_at(apart.span, without_clause(name) + ticket * (Use.UPDATE in uses))
        both_update = second.site.operator and (first.site.operator or first.use == Use.ATOMIC)
        if apart and (operator or both_update):
            return self._cure_for_update(second, apart, operator or _REDUCIBLE.get(second.site.operator))
        if apart and uses == {Use.READ, Use.ATOMIC}:
            hint = "if this is a ticket, take it from the atomic statement itself, as in 'v = x++'; "
            place = first.span if first.use == Use.READ else second.span
            return fix_at(place, hint + "otherwise read it in a later kernel")
        if one_block and not self._is_one_site and (self.tile or not apart):
            return self._cure_with_barrier()
        if apart:
            hint = f"the iterations of this loop depend on each other through '{name}'; "
            if one_block and self.tile:
                hint = f"if a loop repeats this one, put '#pragma hicuda barrier' after it; otherwise {hint}"
            return fix_at(
                apart.span, hint + "drop this 'loop_partition', or write the results to another array"
            )
        hint = "blocks cannot wait for each other; end the kernel between the two accesses, and start another"
        return fix_at(self.kernel.span, hint)

    def _cure_with_barrier(self) -> Remark:
        upper, lower = sorted([self.first.span, self.second.span])
        if any(upper < barrier < lower for barrier in self.checking.tables.barriers):
            return fix_at(
                lower, f"put '#pragma hicuda barrier' after this, before {line_of(upper, lower)} runs again"
            )
        return fix_at(lower, f"put '#pragma hicuda barrier' between {line_of(upper, lower)} and this line")

    def _dividing_loop(self) -> Loop | None:
        """The outermost loop in whose different iterations the two accesses are."""
        for (loop, index), (other, other_index) in zip(
            self.first.iterations, self.second.iterations, strict=False
        ):
            if loop != other:
                break
            if index != other_index:
                return loop
        return None

    def _cure_for_update(self, update: _Access, loop: Loop, operator: str | None) -> Remark:
        reduced = self.array.spelt if self.array else self.element.name
        place: Span = update.span
        if operator and not (self.element.index and update.site.operator):
            return fix_at(loop.span, with_clause(operator, reduced))
        also = f", or add 'reduction({operator}: {reduced})' on {line_of(loop.span, place)}"
        return fix_at(
            place, f"put '#pragma hicuda atomic' before this statement{also * bool(operator and self.array)}"
        )
