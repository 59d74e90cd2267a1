"""Which of a kernel's loops are divided among threads, and why the others are not."""

from __future__ import annotations

from collections.abc import Iterator

from hicupy.diagnostics import Span
from hicupy.explain import facts
from hicupy.ir.auto import Automatic, Part
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Body, Loop
from hicupy.ir.traverse import bodies_of, contains, find, symbols


def _index(loop: Loop | Partition) -> str:
    stepped = symbols(loop.index if isinstance(loop, Partition) else loop.step)
    return next((symbol.name for symbol in stepped), "")


def _nested(
    body: Body, outer: tuple[Partition, ...]
) -> Iterator[tuple[Loop | Partition, tuple[Partition, ...]]]:
    """Each loop, with the partitioned ones around it."""
    for statement in body:
        if isinstance(statement, Loop | Partition):
            yield statement, outer
        for inner in bodies_of(statement):
            yield from _nested(inner, (*outer, statement) if isinstance(statement, Partition) else outer)


def _as_written(kernel: Kernel, loop: Partition, outer: tuple[Partition, ...]) -> str:
    blocks, threads = sum(bool(o.over_block) for o in outer), sum(o.over_thread for o in outer)
    parts = []
    if loop.over_block:
        parts.append(f"{kernel.region.grid[blocks].text} blocks ({loop.over_block})")
    if loop.over_thread:
        parts.append(f"{kernel.region.block[threads].text} threads")
    return "divided among " + " and ".join(parts)


def _as_chosen(kernel: Kernel, span: Span) -> str:
    """Empty if no version divides it."""
    launches = [stage.launch for stage in kernel.stages if stage.launch]
    dividing = [launch for launch in launches if any(span == own for _, own in launch.loops)]
    if not dividing:
        return ""
    if all(launch in dividing for launch in launches if launch.span == dividing[0].span):
        return "divided among threads"
    return (
        f"divided among threads in {', '.join(launch.role for launch in dividing)}, and otherwise sequential"
    )


def _why_not(kernel: Kernel, loop: Loop) -> str:
    if not isinstance(kernel.region, Part):
        return "it has no 'loop_partition'"
    found = [d for d in kernel.decisions if (d.rule, d.span) == ("auto", loop.span)]
    return next((d.text for d in found if d.outcome == "refused"), "it moves inside a divided loop")


def _fate(kernel: Kernel, loop: Loop | Partition, outer: tuple[Partition, ...]) -> tuple[bool, str]:
    if kernel.has_geometry and isinstance(loop, Partition):
        return True, _as_written(kernel, loop, outer)
    if any(s.launch and s.launch.together and s.launch.span == loop.span for s in kernel.stages):
        assert isinstance(loop, Loop)
        return False, f"sequential within one launch, as {_why_not(kernel, loop)}"
    if chosen := _as_chosen(kernel, loop.span):
        return True, chosen
    if isinstance(loop, Partition):
        return False, "sequential within an iteration of the loop around it" if outer else "never entered"
    if kernel.has_geometry or outer:
        found = (
            d
            for d in kernel.decisions
            if (d.rule, d.outcome, d.span) == ("find-parallel", "refused", loop.span)
        )
        reason = _why_not(kernel, loop)
        reason += "".join(f" (find-parallel: {d.text})" for d in found if not isinstance(kernel.region, Part))
        return False, f"sequential in each thread, as {reason}"
    if any((d.rule, d.outcome, d.span) == ("interchange", "applied", loop.span) for d in kernel.decisions):
        return False, "sequential in each thread, as it moves inside a divided loop"
    where = "on the host" if contains(loop, Partition) else "in one thread"
    return False, f"sequential {where}, as {_why_not(kernel, loop)}"


def loops_of(kernel: Kernel, outlined: Kernel) -> list[facts.Loop]:
    """`outlined` is the kernel before its work is divided."""
    found = []
    for loop, outer in _nested(outlined.body, ()):
        divided, text = _fate(kernel, loop, outer)
        reductions = loop.reductions if isinstance(loop, Partition) else ()
        text += "".join(f", reducing '{r.section.text}' by {r.op}" for r in reductions)
        if loop.span.line:
            found.append(facts.Loop(facts.Place.of(loop.span, kernel.span), _index(loop), divided, text))
    return list(dict.fromkeys(found))


def host_loops(region: Automatic) -> list[facts.Loop]:
    """Those of an `auto` region that are in none of its kernels."""
    indices = {loop.span: _index(loop) for loop in find(region, Loop)}
    return [
        facts.Loop(
            facts.Place.of(d.span, region.span), indices.get(d.span, ""), False, f"on the host, as {d.text}"
        )
        for d in region.decisions
    ]
