"""One way to give a nest's iterations to blocks and threads, and the pieces that such ways are built from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from hicupy.analysis.origins import declared_in
from hicupy.analysis.reduced import Goal
from hicupy.analysis.trips import divide_up
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import Cloner
from hicupy.ir.directives import Barrier
from hicupy.ir.frozen import frozen
from hicupy.ir.launcher import PROCESSORS
from hicupy.ir.nodes import (
    Body,
    Builtin,
    Const,
    Declare,
    Eval,
    Expr,
    Intrinsic,
    Launched,
    Loop,
    Node,
    Step,
    Stmt,
    Symbol,
    Target,
    Var,
)
from hicupy.ir.traverse import map_children, map_each, rewrite, targets_in, walk
from hicupy.rules.journal import Journal
from hicupy.rules.nest import Axis, Nest

WARP = 32
WIDEST = 16  # bytes in one access
# Counts up to this fit an `int`, with room for a block's worth past the end.
SMALL = ty.INT.max - (1 << 20)
_ROOM = 42 << 10

THREAD_X, THREAD_Y = (build.cast(Builtin(ty.UINT, f"threadIdx.{axis}"), ty.INT) for axis in "xy")
BARRIER = Barrier()
AWAIT_COPIES = Eval(Intrinsic(ty.VOID, "hicupy::await_copies", (), pure=False))


@frozen
class Mapping:
    """The launcher uses it if `condition` holds. A block runs `body` for each of its `tiles`."""

    nest: Nest
    role: str
    condition: Expr
    tiles: Expr
    threads: tuple[Expr, ...]
    most_threads: int
    tile: Symbol
    body: Body
    across: Axis  # along which neighbouring threads differ
    shared: tuple[Var, ...] = ()  # with any, a block needs a barrier between its tiles
    staged: frozenset[Expr | None] = frozenset()  # what shared memory serves
    least_blocks: int = 0
    inner: tuple[Axis, ...] = ()  # the loops that it divides besides the nest's own


def shared_room(nest: Nest) -> int:
    """The bytes for tiles, of the 48 KiB that every device gives a block. Reductions need the rest."""
    goals = [Goal(reduction, nest.origins) for reduction in nest.reductions if reduction.section.ranges]
    counts = (build.constant(goal.count) or _ROOM for goal in goals)
    taken = sum(count * max(4, ty.size_of(goal.type) or 0) for count, goal in zip(counts, goals, strict=True))
    return max(2 << 10, _ROOM - taken)


def has_open_section(nest: Nest) -> bool:
    """Whether it reduces a section whose size only the launch will tell."""
    return any(build.constant(Goal(reduction, nest.origins).count) is None for reduction in nest.reductions)


def launched(value: Expr, name: str, type: ty.Int = ty.INT) -> Expr:
    value = build.cast(value, type)
    return value if isinstance(value, Const | Launched) else Launched(type, value, name)


def count_of(axis: Axis) -> Expr:
    return launched(axis.count, f"{axis.name}_count")


def parts(count: Expr, each: Expr | int) -> Expr:
    return build.cast(divide_up(count, build.lift(each)), ty.ULONG)


def power_of_two(value: Expr, least: int, most: int) -> Expr:
    if isinstance(value, Const):
        return build.const(max(least, min(most, 1 << max(0, value.value - 1).bit_length())))
    return Intrinsic(ty.INT, "hicupy_power_of_two", (build.maximum(value, least), build.const(most)))


def are_small(counts: Iterable[Expr]) -> Expr:
    """Whether each is from 1 to `SMALL`."""
    return build.conjunction(
        build.binary("<", build.sub(build.cast(count, ty.ULONG), 1), SMALL) for count in dict.fromkeys(counts)
    )


def at_least(count: Expr, least: Expr | int) -> Expr:
    return build.binary(">=", count, least)


def per_processor(count: int) -> Expr:
    return build.mul(PROCESSORS, count)


def if_worthwhile(nest: Nest, journal: Journal, conditions: Iterable[Expr], text: str) -> Expr:
    """The conditions under which a version is the faster one, rather than a right one."""
    if not journal.allows("fill-device", nest.span):
        return build.const(1)
    journal.applied("fill-device", nest.span, text)
    return build.conjunction(conditions)


def named(name: str, value: Expr, into: list[Stmt]) -> Expr:
    if isinstance(value, Var | Launched):
        return value
    declared, value = build.bind(name, value, value.span)
    into += declared
    return value


def digits(
    number: Expr, sizes: Sequence[tuple[str, Expr]], into: list[Stmt], on_device: bool = False
) -> list[Expr]:
    """A number's place in several dimensions, the last fastest. Their sizes are usually the launcher's."""
    places = []
    for name, size in sizes[:0:-1]:
        assert isinstance(number.type, ty.Int)
        size = size if on_device else launched(size, f"{name}_size", number.type)
        quotient = (
            Intrinsic(ty.ULONG, "hicupy_divide", (number, size))
            if number.type == ty.ULONG and not isinstance(size, Const)
            else build.div(number, size)
        )
        rest = named("rest", quotient, into)
        places.append(named(name, build.sub(number, build.mul(rest, size)), into))
        number = rest
    return [number, *reversed(places)][: len(sizes)]


def repeat(
    name: str, count: Expr | int, body: Callable[[Expr], Iterable[Stmt]], unroll: str = "unroll"
) -> Body:
    if build.constant(build.lift(count)) == 1:
        return tuple(body(build.const(0)))
    counter = build.var(build.temporary(name, ty.INT, const=False))
    init, test = (Declare(counter.symbol, build.const(0)),), build.binary("<", counter, count)
    step = Step(ty.INT, counter, "++", False)
    return (Loop(init, test, step, tuple(body(counter)), Target("end"), Target("next"), unroll=unroll),)


def array(name: str, type: ty.Type, *lengths: int, shared: bool = False) -> Var:
    for length in reversed(lengths):
        type = ty.Array(type, length)
    storage: Literal["shared", "local"] = "shared" if shared else "local"
    return build.var(Symbol(name, type, storage, aligned=WIDEST * shared, generated=True))


def element(array: Expr, *subscripts: Expr | int) -> Expr:
    for subscript in subscripts:
        array = build.index(array, subscript)
    return array


def start_copy(tile: Expr, source: Expr) -> Stmt:
    """From device memory to shared memory. It is done after `AWAIT_COPIES`."""
    ends = (build.address(tile), build.address(source))
    return Eval(Intrinsic(ty.VOID, "hicupy::start_copy", ends, pure=False))


def await_batches(latest: int) -> Stmt:
    """End a batch of copies, and wait for all batches but the `latest` ones."""
    function = f"hicupy::await_batches<{latest}>"
    return Eval(Intrinsic(ty.VOID, function, (), pure=False)) if latest else AWAIT_COPIES


def load_wide(registers: Expr, source: Expr, count: int) -> Stmt:
    """`count` elements, from and to these on. Their size divides the address of the `source`."""
    ends = (build.address(registers), build.address(source))
    return Eval(Intrinsic(ty.VOID, f"hicupy::load<{count}>", ends, pure=False))


def store_wide(target: Expr, registers: Expr, count: int, exchanged: bool = False) -> Stmt:
    """If `exchanged`, a warp first sorts its structs, which fill several accesses each."""
    ends = (build.address(target), build.address(registers))
    return Eval(Intrinsic(ty.VOID, f"hicupy::store{'_structs' * exchanged}<{count}>", ends, pure=False))


def replaced(body: Body, replacements: dict[int, Expr]) -> Body:
    """Replace nodes by their `id`, since two that look alike may stand for different elements."""

    def visit(node: Node) -> Node:
        return replacements.get(id(node)) or map_children(node, visit)

    return map_each(body, visit)


def copy_of(body: Body, values: dict[Symbol, Expr] | None = None, renamed: bool = True) -> Body:
    """It can stand beside the original. Unless `renamed`, it declares the same variables again."""
    own = declared_in(walk(body)) if renamed else set()
    return rewrite(body, Cloner(own, targets_in(body), values or {}).clone)


def listed(names: Iterable[str]) -> str:
    quoted = [f"'{name}'" for name in dict.fromkeys(names)]
    return " and ".join(filter(None, (", ".join(quoted[:-1]), quoted[-1])))
