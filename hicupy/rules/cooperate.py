"""A block for each outer iteration, whose threads share its inner partitioned loops.

Every thread follows the statements around those loops, so all hold the same variables. One thread runs
what has an effect beyond them, and tells the others what it has set.
"""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.accesses import Access
from hicupy.analysis.liveness import kernel_flow
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.nodes import (
    Block,
    Body,
    Expr,
    If,
    Index,
    Intrinsic,
    Label,
    Loop,
    Stmt,
    Switch,
)
from hicupy.ir.poly import Poly
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import (
    children,
    contains,
    map_bodies,
    outer_cases,
    symbols,
    targets_outside,
    walk,
)
from hicupy.passes.declarations import split_declaration
from hicupy.passes.reductions import over_block
from hicupy.rules.coalesce import thread_order
from hicupy.rules.groups import grouped
from hicupy.rules.inner import AT_ONCE, Inner, inner_loops, is_quiet, longest_of, private_writes, suit_threads
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.mapping import (
    BARRIER,
    THREAD_X,
    WARP,
    Mapping,
    at_least,
    digits,
    if_worthwhile,
    launched,
    listed,
    parts,
    per_processor,
    power_of_two,
)
from hicupy.rules.nest import Axis, Nest, divides
from hicupy.rules.sectors import lead_of, row_start
from hicupy.rules.vectorise import constant_part

_SHORTEST = 16


def cooperative(nest: Nest, journal: Journal) -> list[Mapping]:
    loops = inner_loops(nest)
    if not loops or not journal.allows("cooperate", loops[0].span):
        return []

    def mappings() -> list[Mapping]:
        if groups := grouped(nest, loops, journal):
            return groups
        plain = nest.with_plain_updates()
        return [_Team(plain, journal, inner_loops(plain)).mapping()]

    return journal.attempt("cooperate", loops[0].span, mappings) or []


def _reads_neighbours(nest: Nest, loop: Inner) -> bool:
    """Whether it reads a row that the nest's next iteration reads too."""
    reads = [(a, a.offset) for a in loop.accesses if a.reads and a.offset is not None]
    rows = {(a.origin, (offset - constant_part(a)).key) for a, offset in reads}
    return any(
        (a.origin, (offset + stride - constant_part(a)).key) in rows
        for a, offset in reads
        for axis in nest.axes
        if (stride := axis.stride(a)) and stride.terms
    )


def _fills_row(nest: Nest, write: Access, axis: Axis) -> bool:
    """Whether it fills a row whose start is harmless to work out before the loop."""
    return (
        axis.stride(write) == Poly.of(write.size)
        and symbols(row := row_start(write, axis)).keys() <= nest.given
        and nest.origins.effects(row).reads.isdisjoint(nest.origins.memory)
        and not any(map(divides, walk(row)))
        and is_quiet(nest, row)
    )


class _Team:
    def __init__(self, nest: Nest, journal: Journal, loops: list[Inner]) -> None:
        self.nest, self.journal, self.loops, self.origins = nest, journal, loops, nest.origins
        self.flow = kernel_flow(replace(nest.stage, body=nest.body), nest.origins)
        self.longest = longest_of(loops)
        usual = self.longest or (loops[0].usual_count if len(loops) == 1 else None)
        sizes = [256, 128, 64, 32, 512, 1024] if usual else [256, 32, 64, 128]
        # With fewer rows under way, a second pass or a stencil finds its row in the cache.
        if usual and (len(loops) > 1 or _reads_neighbours(nest, loops[0])):
            sizes.insert(0, 1024)
        if not self.longest and any(contains(axis.count, Index) for loop in loops for axis in loop.axes):
            sizes.insert(0, WARP)  # lengths that are read from memory tend to be short
        (self.most,) = journal.choose(
            "team", "the most threads that share an iteration", [(n,) for n in sizes]
        )
        self.threads = (
            launched(
                power_of_two(parts(usual, 2 * AT_ONCE if self.longest else AT_ONCE), WARP, self.most),
                "threads",
            )
            if usual
            else build.const(self.most)
        )

    def mapping(self) -> Mapping:
        nest, journal, head = self.nest, self.journal, list[Stmt]()
        if contains(nest.body, Label):
            raise Inapplicable("the loop around it holds a 'goto'")
        order = thread_order(nest, journal)
        tile = build.temporary("tile", ty.ULONG, const=False)
        places = digits(build.var(tile), [(f"{axis.name}_number", axis.count) for axis in order], head)
        body = list(self._sequence(nest.body))
        # Another iteration shares nothing with this one.
        while body and body[-1] == BARRIER:
            body.pop()
        first = next(
            n
            for n, s in enumerate(body)
            if s == BARRIER or self.origins.effects(s).reads & self.origins.memory or n == len(body) - 1
        )
        if body[first] == BARRIER:
            del body[first]
        names = listed(axis.name for loop in self.loops for axis in loop.axes)
        text = (
            f"a block runs one value of {listed(axis.name for axis in order)}, and its threads share {names}"
        )
        journal.applied("cooperate", self.loops[0].span, text)
        conditions = [at_least(self.longest, _SHORTEST)] if self.longest else []
        if not suit_threads(nest, self.loops):
            conditions.append(build.binary("<", nest.total, per_processor(WARP)))
        worthwhile = if_worthwhile(
            nest, journal, conditions, "a block shares an iteration only where that keeps more threads busy"
        )
        return Mapping(
            nest,
            "teams",
            build.conjunction([build.binary("!=", nest.total, 0), worthwhile]),
            nest.total,
            (self.threads,),
            self.most,
            tile,
            (*head, *map(Axis.declare, order, places), *body),
            self.loops[0].axes[-1],
            inner=tuple(axis for loop in self.loops for axis in loop.axes),
        )

    def _sequence(self, body: Body) -> Body:
        result: list[Stmt] = []
        for statement in opened(body):
            for part in self._statement(statement):
                result += [] if part == BARRIER and result[-1:] == [BARRIER] else [part]
        return tuple(result)

    def _statement(self, node: Stmt) -> Body:
        if isinstance(node, Partition):
            return self._fenced(node, self._shared(node))
        leaves = targets_outside(node)
        entered = outer_cases(node)
        if not contains(node, Partition) and is_quiet(self.nest, node):
            return (node,)
        if not (contains(node, Partition) or leaves or entered):
            return self._alone(node)
        header = [child for child in children(node) if isinstance(child, Expr)] + list(
            getattr(node, "init", ())
        )
        if not isinstance(node, Block | If | Loop | Switch) or not is_quiet(self.nest, header):
            raise Inapplicable(f"the condition on line {node.span.line} has a side effect")
        return (map_bodies(node, self._sequence),)

    def _fenced(self, node: Stmt, code: Body) -> Body:
        writes = self.origins.effects(node).writes & self.origins.memory - self.nest.reduced
        return (BARRIER, *code, BARRIER) if writes else code

    def _alone(self, node: Stmt) -> Body:
        told = [s for s in private_writes(self.nest, node) if self.flow.is_read(self.flow.after(node), s)]
        if unfit := [s for s in told if not ty.is_arithmetic(s.type)]:
            raise Inapplicable(f"line {node.span.line} sets '{unfit[0].name}' and writes to memory too")
        declaration, work = split_declaration(node)
        first = build.guarded(build.binary("==", THREAD_X, 0), work, node.span)
        telling = (
            build.assign(
                variable, Intrinsic(variable.type, "hicupy::from_first", (variable,), pure=False), node.span
            )
            for variable in map(build.var, told)
        )
        return (*filter(None, [declaration]), *self._fenced(node, (*first, *telling)))

    def _rank(self, inner: Inner) -> Expr:
        """Turned so that a warp's stores start at a sector, where they would meet its neighbour's loads."""
        write, (axis, *others) = next((a for a in inner.accesses if a.writes), None), inner.axes
        # The order of a sum must not depend on addresses.
        if others or self.loops[1:] or inner.reductions or self.nest.reductions or not inner.updated:
            return THREAD_X
        if not (
            write and _fills_row(self.nest, write, axis) and self.journal.allows("align-stores", inner.span)
        ):
            return THREAD_X
        text = f"a warp's stores to '{write.name}' start where a sector does"
        self.journal.applied("align-stores", inner.span, text)
        return build.binary(
            "&", build.sub(THREAD_X, lead_of(write, axis, WARP - 1)), build.sub(self.threads, 1)
        )

    def _shared(self, outer: Partition) -> Body:
        inner = next(loop for loop in self.loops if loop.outer is outer)
        inner.require_shareable(self.flow)
        body = inner.strided(self._rank(inner), self.threads)
        if inner.reductions:
            if shuffles := self.journal.allows("shuffle", outer.span):
                names = listed(r.section.variable.text for r in inner.reductions)
                self.journal.applied(
                    "shuffle", outer.span, f"the block's warps combine their parts of {names}"
                )
            result = over_block(self.nest.stage, inner.reductions, body, shuffles=shuffles)
            body = (*result.before, *result.body, *result.after)
        return (Block(body, span=outer.span),)
