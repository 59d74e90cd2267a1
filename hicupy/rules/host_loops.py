"""Make one nest of an ordinary loop and the partitioned loops inside it, so that one launch runs every pass.

The loop is taken for the body of a nest with a single iteration. `find-parallel` or `interchange` can then
give that nest more axes, with the proofs that they need anywhere else.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from hicupy.analysis.accesses import as_counted
from hicupy.analysis.origins import declared_in
from hicupy.analysis.trips import index_at
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import Counted
from hicupy.ir.directives import Partition
from hicupy.ir.frozen import frozen
from hicupy.ir.kernel import Kernel
from hicupy.ir.launcher import spelt_out
from hicupy.ir.nodes import Body, Expr, Label, Loop, Symbol, Target
from hicupy.ir.traverse import contains, find, symbols, walk
from hicupy.passes.control import Control
from hicupy.passes.homes import Homes
from hicupy.rules.find_parallel import extend_nest
from hicupy.rules.groups import grouped
from hicupy.rules.inline import inline
from hicupy.rules.inner import inner_loops
from hicupy.rules.interchange import interchange
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import at_least, per_processor
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.restrict import are_apart

_SHORT = 32  # iterations of a loop that will be unrolled
# Fewer passes than this keep their launches if each has so many iterations for each multiprocessor.
# Only straight code gets wide accesses, and the launches then cost next to nothing.
_FEW, _LARGE = 4, 16384

# Gives a kernel that lacks only these statements, and the declarations of the variables that it keeps.
Outliner = Callable[[Body, set[Symbol]], tuple[Kernel, Body]]


@frozen
class Absorbed:
    """Where `condition` holds, the launcher may start `stage` and run `last` in place of the loop."""

    stage: Kernel
    condition: Expr
    last: Body


def absorbed(
    lowered: Loop, control: Control, homes: Homes, outline: Outliner, journal: Journal
) -> Absorbed | None:
    """Raises `Inapplicable`. `lowered` is the loop as the launcher would run it."""
    loop = control.loops[lowered.exit]
    header = as_counted(loop, homes.origins)
    if not header or not _is_known(header, homes) or not contains(loop, Partition) or contains(loop, Label):
        return None
    index = header.index
    stage, declared = outline((loop,), _own(lowered, loop, control, homes, index.symbol))
    once, zero, one = build.var(Symbol("once", ty.INT)), build.const(0), build.const(1)
    whole = Partition(once, zero, "<", one, one, (*declared, loop), Target("next"), True, "", False)
    trial = journal.silent()
    stage = inline(replace(stage, body=(*stage.body, replace(whole, span=loop.span))), trial)
    nest = Nest(interchange(extend_nest(stage, trial), trial), apart=True)
    if not nest.axes[1:]:
        journal.adopt([d for d in trial.decisions if (d.outcome, d.span) == ("refused", loop.span)][-1:])
        return None
    stage = nest.stage_of([nest.loop_of(axis) for axis in nest.axes[1:]], nest.body)
    result = Nest(replace(stage, assumptions=()), apart=True)
    if not _keeps_threads_busy(result, loop, journal.silent()):
        raise Inapplicable("what it holds gains more from launches of its own")
    journal.adopt([decision for decision in trial.decisions if decision.outcome == "applied"])
    tests = [are_apart(result), *nest.stage.assumptions]
    assert (passes := Axis.of(header, loop.span, None))
    is_moved = result.axes[0].span != loop.span and build.constant(passes.count) is None
    if is_moved and journal.allows("fill-device", loop.span):
        is_small = build.binary("<", spelt_out(result.total), per_processor(_LARGE))
        tests.append(build.binary("||", at_least(passes.count, _FEW), is_small))
    end = build.assign(index, index_at(passes.start, passes.step, passes.count), loop.span)
    return Absorbed(result.stage, build.conjunction(tests), (end,) * homes.outlives(lowered, index.symbol))


def _is_known(header: Counted, homes: Homes) -> bool:
    """Whether the launcher can count the passes, even after it has set the index to its start."""
    index, limits = header.index, [header.start, header.bound, header.step]
    return (
        index.symbol in homes.host.variables
        and index.type == ty.promote(index.type)
        and index.symbol not in symbols(limits)
        and all(map(homes.host.computes, limits))
    )


def _own(lowered: Loop, loop: Loop, control: Control, homes: Homes, index: Symbol) -> set[Symbol]:
    """The variables that each thread can have for itself. All others that the loop sets are in memory."""
    nests = [statement for statement in control.work(lowered.body) if isinstance(statement, Partition)]
    private = set[Symbol]().union(*(homes.own([nest]) for nest in nests))
    inside = declared_in(walk(loop)) - declared_in(walk(nests))
    own = {index}
    written = homes.origins.effects(loop).writes & homes.variables - own
    for symbol in sorted(written | inside - own, key=lambda symbol: symbol.name):
        if symbol.storage == "static" or isinstance(symbol.type, ty.Array) or symbol in homes.addressed:
            if symbol in private | inside:
                raise Inapplicable(f"its passes need '{symbol.name}' as working space")
        elif not homes.outlives(lowered, symbol) and not homes.flow.is_read(
            homes.flow.before(lowered), symbol
        ):
            own.add(symbol)
        elif symbol in private | inside or symbol in homes.host.variables:
            raise Inapplicable(f"a pass leaves a value in '{symbol.name}' that may be used later")
    return own


def _keeps_threads_busy(nest: Nest, loop: Loop, journal: Journal) -> bool:
    """Whether it divides all that the passes did, and hides no loop from the rules that would tile it."""
    is_divided = nest.axes[0].span == loop.span
    if loops := inner_loops(nest):
        # Of the ways to share an inner loop, only this one also suits a few long passes.
        return is_divided and bool(loops[0].count and grouped(nest, loops, journal))
    if is_divided:
        return True
    long = [inner for inner in find(nest.body, Loop) if not _is_short(inner, nest)]
    return all(inner.span == loop.span for inner in long)


def _is_short(loop: Loop, nest: Nest) -> bool:
    return 0 < (build.constant(nest.count_of(loop)) or 0) <= _SHORT
