"""Make a nest of a loop that splits its index with `/` and `%`, so that the other rules can see its rows.

The nest is a launch of its own. It takes the whole rows, if a version that gains from them suits the sizes.
The flat loop keeps whatever is left: part of a last row, or everything, or usually nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import with_values
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Binary, Body, Case, Expr, Label, Launched, Loop, Symbol, Target
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import contains, find, rewrite
from hicupy.rules.coordinates import ONE, Coordinates, Cut, Part, with_plain_divisions
from hicupy.rules.domains import either
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import are_small, at_least, launched, listed
from hicupy.rules.nest import Axis, Nest

_MOST_LOOPS = 5
_TILED = ("tiles", "thin", "transposed")


def unflattened(
    stage: Kernel, journal: Journal, versions_of: Callable[[Kernel, Journal], list[Kernel]]
) -> list[list[Kernel]]:
    """The versions of the nest, and those of the rest. Empty if the loop is better left flat."""
    rows = _rows_in(stage)
    follows, turns = rows.directions() if rows else (False, False)
    if not rows or not (turns or contains(rows.flat.body, Loop)):
        return []
    trial = journal.silent()
    trial.knobs = []
    versions = versions_of(rows.nest.stage, trial)
    # Without tiles, the nest gains only if the flat order suits no array.
    better = [v for v in versions if v.launch and (v.launch.role in _TILED or (turns and not follows))]
    if not better or not journal.allows("unflatten", rows.axis.span):
        return []
    text = f"whole rows of '{rows.axis.name}' run as loops over {listed(i.name for i in rows.indices[::-1])}"
    journal.applied("unflatten", rows.axis.span, text)
    journal.adopt(trial.decisions)
    journal.knobs += trial.knobs
    taken = launched(
        either(build.cast(v.launch.condition, ty.BOOL) for v in better if v.launch), "unflattened"
    )
    # An unknown device may have no room for any but the plain version.
    if stage.unit.settings.portable and better[-1] is not versions[-1] and (plain := versions[-1].launch):
        both = build.conjunction([taken, plain.condition])
        better.append(replace(versions[-1], launch=replace(plain, condition=both)))
    journal.nest += 1
    return [better, versions_of(rows.rest(taken), journal.silent())]


def in_whole_rows(stage: Kernel) -> tuple[Kernel, Expr] | None:
    """As a nest with the program's own sizes for bounds, and the condition that no rest is left."""
    rows = _rows_in(stage)
    return rows.sized() if rows and build.constant(rows.axis.start) == 0 else None


def _rows_in(stage: Kernel) -> _Rows | None:
    body = with_plain_divisions(stage.body)
    if contains(body, (Label, Case)) or not any(node.op in ("/", "%", ">>") for node in find(body, Binary)):
        return None
    flat = Nest(replace(stage, body=body), apart=False)
    return next(filter(None, (_rows_of(flat, axis) for axis in reversed(flat.axes))), None)


def _ratio(whole: Poly, part: Poly) -> Expr | None:
    """If it is a constant or a single size."""
    factors = (build.const(a // b) for a in whole.terms.values() for b in part.terms.values())
    return next((factor for factor in (*whole.atoms, *factors) if Poly.of(factor) * part == whole), None)


def _rows_of(flat: Nest, axis: Axis) -> _Rows | None:
    assert isinstance(type := axis.index.type, ty.Int)
    if build.constant(axis.step) != 1 or type.size < 4 or flat.shares_variables:
        return None
    if flat.loop_of(axis).comparison == "!=":  # it may wrap around
        return None
    found = Coordinates(flat, axis.index, build.add(build.cast(axis.start, ty.ULONG), axis.count))
    cuts = _in_order(found)
    return _Rows(flat, axis, found, cuts) if 1 < len(cuts) <= _MOST_LOOPS else None


def _in_order(found: Coordinates) -> list[Cut]:
    """The least first. Where the program does not tell, this is a guess, which the launcher checks."""
    below, highs = found.order, {part.high for part, _ in found.variables}

    def size(cut: Cut) -> tuple[bool, bool, int, int]:
        degree, factor = max(((len(atoms), factor) for atoms, factor in cut.terms), default=(0, 0))
        return cut != ONE, cut not in highs, degree, factor

    waiting, cuts = sorted(found.cuts, key=size), list[Cut]()
    while waiting:
        if not (ready := [cut for cut in waiting if not any((other, cut) in below for other in waiting)]):
            return []
        cuts.append(ready[0])
        waiting.remove(ready[0])
    return cuts if cuts[0] == ONE else []


class _Rows:
    """An axis as a loop for each cut. `indices` and `lengths` have the fastest first."""

    def __init__(self, flat: Nest, axis: Axis, found: Coordinates, cuts: list[Cut]) -> None:
        self.flat, self.axis, self.cuts = flat, axis, cuts
        self.indices = [
            Symbol(found.names.get(Part(low, high), f"{axis.name}_{n}"), ty.INT, generated=True)
            for n, (low, high) in enumerate(pairwise([*cuts, None]))
            if low
        ]
        self.lengths, conditions = list[Expr](), [*found.conditions, at_least(axis.start, 0)]
        for low, high in pairwise(cuts):
            ratio = build.div(high.value, build.maximum(low.value, 1))
            if not (spelt := found.ratios.get((low, high))):
                conditions += [
                    are_small([ratio]),
                    build.binary("==", build.mul(ratio, low.value), high.value),
                ]
            self.lengths.append(build.cast(spelt, ty.INT) if spelt else launched(ratio, "length"))
        row, start = build.maximum(cuts[-1].value, 1), build.cast(axis.start, ty.ULONG)
        first, count = build.div(start, row), build.div(axis.count, row)
        conditions += [are_small([build.add(first, count)]), build.binary("<", row, ty.LONG.max)]
        conditions.append(build.binary("==", build.mul(first, row), start))
        holds = launched(build.conjunction(dict.fromkeys(conditions)), "has_rows")
        first, count = (build.choice(holds, value, build.const(0, ty.ULONG)) for value in (first, count))
        self.done = build.mul(count, row)
        values = {symbol: self._value(part, type) for (part, type), symbol in found.variables.items()}
        self.body = with_values(found.body, values)
        first = build.const(0) if build.constant(axis.start) == 0 else launched(first, "first_row")
        ends = [(build.lift(0), length) for length in self.lengths]
        self.ends = [*ends, (first, build.add(first, launched(count, "rows")))]
        self.nest = Nest(self._between(self.ends), apart=False)

    def _between(self, ends: list[tuple[Expr, Expr]]) -> Kernel:
        loops = [self._loop(index, *pair) for index, pair in zip(self.indices, ends, strict=True)][::-1]
        loops[0] = replace(loops[0], reductions=self.flat.loop_of(self.axis).reductions)
        return self._stage(loops, self.body)

    def sized(self) -> tuple[Kernel, Expr] | None:
        sizes = [*(Poly(dict(cut.terms)) for cut in self.cuts), Poly.of(self.flat.loop_of(self.axis).bound)]
        ratios = [_ratio(high, low) for low, high in pairwise(sizes)]
        lengths = [build.cast(ratio, ty.INT) for ratio in ratios if ratio]
        if len(lengths) < len(ratios):
            return None
        tests = [build.binary("==", self.done, self.axis.count), at_least(self.done, 1)]
        tests += (
            build.binary("==", length, end) for length, (_, end) in zip(lengths, self.ends, strict=True)
        )
        # An unnamed length in the body would hide that neighbouring rows adjoin.
        named = dict(zip(self.lengths, lengths, strict=False))
        stage = self._between([(build.const(0), length) for length in lengths])
        body = rewrite(stage.body, lambda node: named.get(node, node) if isinstance(node, Launched) else node)
        return replace(stage, body=body), build.conjunction(tests)

    def _value(self, part: Part, type: ty.Type) -> Expr:
        low, high = self.cuts.index(part.low), self.cuts.index(part.high) if part.high else len(self.cuts)
        value = build.cast(build.var(self.indices[high - 1]), type)
        for n in reversed(range(low, high - 1)):
            index, length = build.cast(build.var(self.indices[n]), type), build.cast(self.lengths[n], type)
            value = build.add(build.mul(value, length), index)
        return value

    def _loop(self, index: Symbol, start: Expr, bound: Expr) -> Partition:
        header = build.var(index), start, "<", bound, build.const(1)
        return Partition(*header, (), Target("next_iteration"), True, "", False, span=self.axis.span)

    def _stage(self, loops: list[Partition], body: Body) -> Kernel:
        """With these `loops` in place of the axis."""
        each = (loops if axis is self.axis else [self.flat.loop_of(axis)] for axis in self.flat.axes)
        return self.flat.stage_of([loop for some in each for loop in some], body)

    def rest(self, taken: Expr) -> Kernel:
        assert isinstance(type := self.axis.index.type, ty.Int)
        done = build.choice(taken, self.done, build.const(0, ty.ULONG))
        start = launched(self.axis.at(done), f"{self.axis.name}_rest", type)
        return self._stage([replace(self.flat.loop_of(self.axis), start=start)], self.flat.body)

    def directions(self) -> tuple[bool, bool]:
        """Whether an array follows the flat order, and whether one runs along another coordinate.

        A table that one coordinate looks up does not count.
        """
        nest, fastest = self.nest, self.indices[0]
        axes = {axis.symbol: axis for axis in nest.axes if axis.symbol in self.indices}
        large = [a for a in nest.accesses if sum(map(a.depends_on, axes)) > 1 or a.loops]
        large = [a for a in large if a.depends_on(fastest) and not a.places & nest.reduced]
        near = [a for a in large if any(axis.is_near(a) for axis in axes.values())]
        following = list(filter(axes[fastest].is_near, near))
        return bool(following), following != near
