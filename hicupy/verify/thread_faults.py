"""Reports of what a checking kernel found: races, barriers, and accesses that leave a copy or a tile."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hicupy.checks.lowering import Checking
from hicupy.checks.sites import Use
from hicupy.ir import types as ty
from hicupy.verify.clauses import operator_for, with_clause, without_clause
from hicupy.verify.cures import Race
from hicupy.verify.data_faults import fix_at, outside_copy
from hicupy.verify.elements import Array, Element, Event, bracketed, line_of, member_at
from hicupy.verify.parties import Access
from hicupy.verify.report import Fault, Remark


def _listed(names: Iterable[str]) -> str:
    return " and ".join(f"'{name}'" for name in dict.fromkeys(names))


def with_carried(fault: Fault, checking: Checking) -> Fault:
    """With a geometry, a wrong value often comes from a variable that each thread has for itself."""
    names, unshared = checking.tables.carried, checking.tables.unshared
    for array in unshared:
        if array.name not in names or not operator_for(array.name, names[array.name], checking.written):
            section = array.name + "[*]" * len(ty.lengths_of(array.type))
            hint = f"put '#pragma hicuda shared alloc {section}' after this, to have one for the block"
            words = f"; each thread has its own '{array.name}', and fills only a part of it"
            return replace(fault, message=fault.message + words, fix=fix_at(array.span, hint))
    if not names:
        return fault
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
        self.second = Access(event["second"], checking)
        self.first = Access(event["first"], checking) if "first" in event else self.second
        self.array = Array.read(event, types) if "array" in event else None
        self.tile = checking.tables.tiles[event["tile"]] if "tile" in event else None
        self.element = self._element().of_member() if event["event"] == "race" else self._element()
        alias = self.second.site.name
        self.text = self.element.text
        self.text += self.array.known_as(alias) if self.array and alias != self.element.name else ""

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
        cure = Race(first, second, self.element, self.array, bool(self.tile), self.checking).cure()
        return "race", f"{self._does}{tiled}, which {first.who} {also}{first.action}{there}", cure
