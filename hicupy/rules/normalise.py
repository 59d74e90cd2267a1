"""Rewrite inner loops so that their accesses follow from an index, which the other rules need."""

from __future__ import annotations

from hicupy.analysis.accesses import accesses_of, as_counted
from hicupy.analysis.origins import Origins
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Index, Label, Loop, Step
from hicupy.ir.traverse import contains, find, symbols, walk
from hicupy.rules.journal import Journal
from hicupy.rules.normal import normalised


def normalise(stage: Kernel, journal: Journal) -> Kernel:
    if not contains(stage.body, Loop) or contains(stage.body, Label):
        return stage
    origins = Origins(stage)
    odd = [loop for loop in find(stage.body, Loop) if _is_odd(loop, origins)]
    if not odd:
        return stage
    before, normal = _followed(stage), normalised(stage, within_nests=True)
    after = _followed(normal)
    gained = [loop.span for loop in odd if after.count(loop.span) > before.count(loop.span)]
    if not gained or not journal.allows("normalise", gained[0]):
        return stage
    for span in gained:
        journal.applied("normalise", span, "one index counts this loop, and its addresses follow from that")
    return normal


def _is_odd(loop: Loop, origins: Origins) -> bool:
    """Whether it is not counted, or steps a variable that an address may use."""
    if contains(loop, Partition):
        return False
    stepped = {
        build.root(node.target)
        for node in walk(loop.body, lambda inner: isinstance(inner, Loop))
        if isinstance(node, Step) or (isinstance(node, Assign) and node.op)
    }
    used = (part for node in find(loop.body, Index) for part in (node.base, node.index))
    return not (stepped - origins.memory).isdisjoint(symbols(used)) or not as_counted(loop, origins)


def _followed(stage: Kernel) -> list[Span]:
    """A loop for each access in it whose address follows from the indices and the kernel's arguments."""
    origins, spans = Origins(stage), list[Span]()
    headers = {
        id(loop): as_counted(loop, origins) for loop in walk(stage.body) if isinstance(loop, Loop | Partition)
    }
    captures = {capture.symbol for capture in stage.captures}
    for access in accesses_of(stage, origins):
        indices = {header.index.symbol for loop in access.loops if (header := headers[id(loop)])}
        if access.lvalue and symbols(access.lvalue).keys() <= captures | indices:
            spans += (loop.span for loop in access.loops if headers[id(loop)])
    return spans
