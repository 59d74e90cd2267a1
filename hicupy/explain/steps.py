"""What the host does to run a kernel: its launches, the control around them, and its waits."""

from __future__ import annotations

from collections.abc import Iterator

from hicupy.explain.facts import Place, Step, Version
from hicupy.ir import build
from hicupy.ir.auto import Part
from hicupy.ir.kernel import Kernel
from hicupy.ir.launcher import FETCHED, Fork, Start
from hicupy.ir.nodes import Assign, Body, Eval, If, Loop, Stmt, Switch, Var
from hicupy.ir.paths import spell
from hicupy.ir.traverse import bodies_of, contains, find, walk

_ROLES = {
    "plain": "one iteration for each thread",
    "tiles": "tiles in shared memory",
    "strips": "strips of the inner loop in shared memory",
    "groups": "a group of threads for each reduction",
    "teams": "a block for each outer iteration",
    "transposed": "tiles that are turned in shared memory",
    "thin": "tiles that span a short loop, turned in shared memory",
    "resident": "every round of the loop, with barriers across all blocks",
    "boxes": "several iterations for each thread",
    "vectors": "several iterations for each thread, 16 bytes at a time",
}


def steps_of(kernel: Kernel, downloads: bool) -> list[Step]:
    """With `downloads`, a result comes back implicitly."""
    place = Place.of(kernel.span, kernel.span)
    if kernel.has_geometry:
        grid, block = (
            ", ".join(size.text for size in sizes) for sizes in (kernel.region.grid, kernel.region.block)
        )
        steps = [Step("launch", place, f"launch tblock({grid}) thread({block}), as written")]
    else:
        steps = [*_checks(kernel, place), *_sequence(kernel, kernel.steps)]
    if kernel.region.nowait and not kernel.prints and not downloads:
        return steps
    return [*steps, Step("wait", Place.of(kernel.region.closing, kernel.span), "wait for the device")]


def _checks(kernel: Kernel, place: Place) -> Iterator[Step]:
    if not isinstance(kernel.region, Part):
        return
    plan = kernel.region.plan
    pointers = [use for use in plan.footprint.uses if use.capture.kind == "pointer"]
    doubts = ["what is written overlaps another array"] * (bool(pointers) and len(plan.footprint.uses) > 1)
    doubts += ["rows overlap"] * bool(plan.assumptions)
    doubts += [f"'{spell(use.capture.host)}' has no shape or device copy" for use in pointers if use.unknown]
    if doubts:
        yield Step("check", place, f"run the loops on the host instead, if {' or '.join(doubts)}")


def _sequence(kernel: Kernel, body: Body) -> Iterator[Step]:
    last = Place.of(kernel.span, kernel.span)
    for statement in body:
        for step in _statement(kernel, statement, last):
            last = step.place
            yield step


def _statement(kernel: Kernel, node: Stmt, last: Place) -> Iterator[Step]:
    place = Place.of(node.span, kernel.span)
    match node:
        case Start(stages) if stages:
            yield _launch(kernel, node)
        case Eval(Assign(target=Var(symbol=symbol), value=value)) if FETCHED in walk(value):
            index, _, role = symbol.name.rpartition("_")
            yield Step(
                "wait", last, f"wait for the device, to learn the {role}" + f" of '{index}'" * bool(index)
            )
        case Loop() if contains(node, Start):
            yield Step("loop", place, "loop on the host", steps=list(_sequence(kernel, node.body)))
        case Fork(_, then, otherwise, meaning):
            for text, body in ((f"if {meaning}", then), ("otherwise", otherwise)):
                yield Step("branch", place, text, steps=list(_sequence(kernel, body)))
        case If(_, then, otherwise) if node.span.line and contains(node, Start):
            for text, body in (("if the condition holds", then), ("if it does not", otherwise)):
                if steps := list(_sequence(kernel, body)):
                    yield Step(
                        "branch",
                        place,
                        text if contains(then, Start) else "unless the condition holds",
                        steps=steps,
                    )
        case Switch() if contains(node, Start):
            yield Step("branch", place, "as the switch decides", steps=list(_sequence(kernel, node.body)))
        case _:
            for body in bodies_of(node):
                yield from _sequence(kernel, body)


def _launch(kernel: Kernel, start: Start) -> Step:
    stages = [kernel.stages[number] for number in start.stages]
    assert (launch := stages[0].launch)
    place = Place.of(launch.span, kernel.span)
    if not launch.loops:
        return Step("launch", place, "launch one thread, for the code outside the partitioned loops")
    # The same numbers as in the names of knobs.
    serial = {number for number, stage in enumerate(kernel.stages) if stage.launch and not stage.launch.loops}
    nests = [other for other in find(kernel.steps, Start) if serial.isdisjoint(other.stages)]
    which = "in the first version that suits the sizes and addresses" if stages[1:] else "in one version"
    return Step(
        "launch",
        place,
        f"launch nest {nests.index(start) + 1}, {which}",
        [_version(stage) for stage in stages],
    )


def _version(stage: Kernel) -> Version:
    assert (launch := stage.launch)
    role = launch.role.partition("_")[2]
    threads = [build.constant(count) or 0 for count in reversed(launch.threads)]
    text = f"{_ROLES.get(role, role)}, neighbours along '{launch.across}'"
    return Version(launch.role, text, threads if all(threads) else [], launch.most_threads)
