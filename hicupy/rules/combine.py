"""Turn atomic updates into reductions, where many iterations may update few places.

A place that all iterations share becomes a scalar reduction. One that depends on only some of the loops
gets a reduction over the others, and then one atomic update. The rest gather in shared memory.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

from hicupy.analysis.accesses import Access
from hicupy.ir import atomics, build
from hicupy.ir import types as ty
from hicupy.ir.clone import fresh
from hicupy.ir.directives import Partition, Range, Reduction, Section, Spelt
from hicupy.ir.kernel import Kernel
from hicupy.ir.launcher import PROCESSORS, copy_bytes
from hicupy.ir.nodes import Body, Declare, Expr, If, Label, Loop, Node, Symbol, Var
from hicupy.ir.traverse import contains, find, map_children, map_each, symbols
from hicupy.passes.reduction_operators import Operator
from hicupy.passes.reduction_updates import respelt
from hicupy.passes.reductions import shared_room
from hicupy.rules.blind_updates import Blind, blind_updates, gap, is_uniform, with_statements
from hicupy.rules.inline import inline
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import at_least, launched, listed
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.restrict import are_apart
from hicupy.rules.unroll import unroll
from hicupy.rules.versions import prepared, versions_of

_MOST_PLACES = 16  # in one array; each takes a register
# A multiprocessor needs an iteration for each element, or this many, to pay for clearing and merging copies.
_ENOUGH = 16384


def combining_versions(stage: Kernel, journal: Journal) -> list[Kernel]:
    """Those with reductions, and then those with the atomics. Empty if nothing can be combined."""
    if not (found := _combined(stage, journal)):
        return []
    reduced, condition = found
    if build.constant(condition):
        return _versions(reduced, journal)
    versions: list[Kernel] = []
    for version in _versions(reduced, journal):
        assert (launch := version.launch)
        both = build.conjunction([condition, launch.condition])
        versions.append(replace(version, launch=replace(launch, condition=both)))
        if launch.role == "plain":  # any later ones are for arguments that overlap
            break
    return versions + _versions(stage, journal.silent())


def _versions(stage: Kernel, journal: Journal) -> list[Kernel]:
    """Of a single launch, so that any of them can stand in for the others."""
    return versions_of(prepared(stage, journal), journal)


def _combined(stage: Kernel, journal: Journal) -> tuple[Kernel, Expr] | None:
    """The stage with reductions, and the condition under which a launch should use it."""
    if not any(map(atomics.is_atomic, stage.nodes())) or contains(stage.body, Label):
        return None
    trial = journal.silent()
    nest, groups = blind_updates(unroll(inline(stage, trial), trial), trial)
    combiner = _Combiner(nest, trial)
    result = combiner.result(groups) if groups and not nest.shares_variables else None
    if not result or not journal.allows("combine", combiner.span):
        journal.adopt([d for d in trial.decisions if (d.rule, d.outcome) == ("combine", "refused")])
        return None
    journal.adopt([d for d in trial.decisions if d.outcome == "applied" or d.rule == "combine"])
    tests = [are_apart(Nest(result, apart=True)), *result.assumptions]
    if combiner.worthwhile and journal.allows("fill-device", nest.span):
        tests += combiner.worthwhile
    return replace(result, assumptions=()), build.conjunction(tests)


def _scalar(op: str, place: Expr, blind: Blind) -> Reduction:
    name, span = blind.access.name, blind.update.span
    return Reduction(op, Section(Spelt(place, name), (), None, name, span=span), span=span)


def _by_element(group: list[Blind]) -> list[list[Blind]]:
    found: dict[Expr | None, list[Blind]] = {}
    for blind in group:
        found.setdefault(blind.access.lvalue, []).append(blind)
    return list(found.values())


class _Combiner:
    def __init__(self, nest: Nest, journal: Journal) -> None:
        self.nest, self.journal, self.span = nest, journal, nest.span
        self.captures = {capture.symbol: capture for capture in nest.stage.captures}
        self.statements: dict[int, Body] = {}  # for the markers
        self.reductions = list(nest.reductions)
        self.worthwhile: list[Expr] = []
        # The parts that belong to an iteration of the outer axes, and what comes before and after them.
        self.parts: list[Reduction] = []
        self.before: Body = ()
        self.after: Body = ()

    def result(self, groups: list[list[Blind]]) -> Kernel | None:
        nest = self.nest
        rest = [group for group in groups if not self._as_scalars(group)]
        owners = [self._owners(group) for group in rest]
        # Neighbouring threads contend most, so the best is a place that they share.
        fastest = nest.ordered(nest.accesses)[-1]
        outer = min(filter(None, owners), key=lambda axes: fastest in axes, default=nest.axes)
        for group, axes in zip(rest, owners, strict=True):
            if axes == outer:
                self._as_parts(group, outer)
            elif not axes or fastest in axes:
                self._as_table(group)
        if not self.statements:
            return None
        originals = {id(blind.marker): (blind.original,) for group in groups for blind in group}
        body = with_statements(nest.body, originals | self.statements)
        inner = [axis for axis in nest.axes if axis not in outer]
        body = self._loops(inner, body, self.parts) if inner else map_each(body, self._reducing)
        body = self._loops(outer, (*self.before, *body, *self.after), self.reductions)
        return replace(nest.stage, body=(*nest.statics, *body))

    def _loops(self, axes: list[Axis], body: Body, reductions: list[Reduction]) -> Body:
        for axis in reversed(axes):
            own = tuple(reductions) if axis is axes[0] else ()
            body = (replace(self.nest.loop_of(axis), body=body, reductions=own),)
        return body

    def _reducing(self, node: Node) -> Node:
        if not isinstance(node, Partition):
            return map_children(node, self._reducing)
        used = symbols(node.body)
        parts = (part for part in self.parts if build.root(part.section.variable.expr) in used)
        return replace(node, reductions=(*node.reductions, *parts))

    def _applied(self, group: list[Blind], text: str) -> None:
        self.span = group[0].update.span
        self.journal.applied("combine", self.span, f"the updates of '{group[0].access.name}' {text}")

    def _as_scalars(self, group: list[Blind]) -> bool:
        elements = _by_element(group)
        firsts = [element[0].access for element in elements]
        if (
            len(elements) > _MOST_PLACES
            or not all(symbols(a.lvalue).keys() <= self.captures.keys() for a in firsts)
            or not all(map(self.nest.can_locate, firsts))
            or not all(gap(*pair) for pair in combinations(firsts, 2))
        ):
            return False
        for element in elements:
            assert (place := element[0].access.lvalue)
            self.reductions.append(_scalar(element[0].update.op, fresh(place), element[0]))
            for blind in element:
                self.statements[id(blind.marker)] = respelt(replace(blind.update, location=fresh(place)))
        self._applied(group, "become a reduction")
        return True

    def _owners(self, group: list[Blind]) -> list[Axis]:
        """The axes on which its places depend, if a loop is left that updates them again and again."""
        nest, accesses = self.nest, [blind.access for blind in group]
        axes = [axis for axis in nest.axes if any(access.depends_on(axis.symbol) for access in accesses)]
        addresses = [build.address(access.lvalue or access.node) for access in accesses]
        known = {*self.captures, *(axis.symbol for axis in axes)}
        steady = symbols(addresses).keys() <= known and nest.origins.effects(addresses).reads.isdisjoint(
            nest.effects.writes & nest.origins.memory
        )
        if axes == nest.axes:
            repeated = all(access.loops for access in accesses)
        else:
            repeated = not contains(nest.body, Partition) and not self._may_have_tiles(accesses)
        return axes if steady and repeated and len(_by_element(group)) <= _MOST_PLACES else []

    def _may_have_tiles(self, accesses: list[Access]) -> bool:
        """Another loop then does most of the work, and needs the nest's shape and its shared memory."""
        around = {id(loop) for access in accesses for loop in access.loops}
        others = (loop for loop in find(self.nest.body, Loop) if id(loop) not in around)
        return len(self.nest.axes) > 1 and any(others)

    def _as_parts(self, group: list[Blind], axes: list[Axis]) -> None:
        for element in _by_element(group):
            first, span = element[0], element[0].update.span
            assert (place := first.access.lvalue)
            operator = Operator.of(place.type, [blind.update for blind in element])
            part = build.var(Symbol(f"{first.access.name}_part", operator.type))
            for blind in element:
                update = replace(blind.update, location=fresh(part), term=operator.partial(blind.update))
                self.statements[id(blind.marker)] = respelt(update)
            self.parts.append(_scalar(first.update.op, fresh(part), first))
            self.before += (Declare(part.symbol, operator.identity, span=span),)
            merge = operator.merge_atomically(fresh(place), fresh(part), span)
            self.after += (If(operator.touched(fresh(part)), (merge,), span=span),)
        self._applied(group, f"become one for each value of {listed(axis.name for axis in axes)}")

    def _as_table(self, group: list[Blind]) -> None:
        nest, first, accesses = self.nest, group[0].access, [blind.access for blind in group]
        origin, size, span = first.origin, first.size, group[0].update.span
        if not isinstance(origin, Var) or origin.symbol not in self.captures or not is_uniform(group):
            return
        offsets = [a.offset for a in accesses if a.origin == origin and a.offset is not None]
        if len(offsets) < len(group) or any(n % size for offset in offsets for n in offset.terms.values()):
            return
        if all(offset.split(axis.index)[0].terms for offset in offsets for axis in nest.axes):
            return  # every loop moves them on
        capture = self.captures[origin.symbol]
        count = (ty.size_of(origin.type) or 0) // size if capture.kind == "object" else 0
        loose = not 0 < count * max(size, 4) <= shared_room(nest.stage)
        last: Expr = build.const(count - 1)
        if loose:
            if capture.argument is None or self._may_have_tiles(accesses):
                return
            elements = build.div(copy_bytes(capture.argument), size)
            last = build.sub(launched(elements, f"{first.name}_elements", ty.LONG), 1)
            if not contains(nest.body, (Loop, Partition)):
                enough = build.minimum(elements, _ENOUGH)
                self.worthwhile.append(at_least(nest.total, build.mul(PROCESSORS, enough)))
        start = build.address(origin) if capture.kind == "object" else origin
        table = Spelt(build.cast(fresh(start), ty.Pointer(first.node.type)), first.name)
        whole = Range(Spelt(build.const(0), ""), Spelt(last, ""))
        section = Section(table, (whole,), None, first.name, (build.const(0),), span=span)
        self.reductions.append(Reduction(group[0].update.op, section, loose, span=span))
        self.statements |= {id(blind.marker): respelt(blind.update) for blind in group}
        self._applied(group, "become a reduction" + ", as far as shared memory holds its elements" * loose)
