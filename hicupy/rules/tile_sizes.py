"""Choose the sizes of tiles over two axes, and how many iterations a thread keeps in its registers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from hicupy.analysis.flow import Flow
from hicupy.ir import types as ty
from hicupy.ir.nodes import Binary, Call, Const, Declare, Expr, Intrinsic, Loop, Node
from hicupy.ir.traverse import walk
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import at_least, per_processor, shared_room
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.products import products_in
from hicupy.rules.tile_layout import Layout, Side, Sizes, Sweep, Term

_FEWEST_TILES = 16
_ACCUMULATOR_WORDS = 64  # registers for a thread's results
_COSTLY_WORDS = 8  # where the arithmetic, not the loads, takes the time
_MOST_KEPT = 8 << 10  # bytes, for all the iterations of a thread
_LARGEST_CHEAP = 150
_CHEAP_CALLS = ("fmin", "fmax", "fabs", "fma", "abs", "labs", "hicupy_min", "hicupy_max")


def tile_layouts(
    nest: Nest, sweep: Sweep, pair: tuple[Axis, Axis], buffers: int, journal: Journal
) -> Iterator[tuple[Layout, list[Expr]]]:
    y, x = pair
    sweep = replace(
        sweep, reads=[r for r in sweep.reads if not (r.depends_on(x.symbol) and r.depends_on(y.symbol))]
    )
    sweep = replace(sweep, writes=[])
    words, budget = _words(nest, sweep)
    most = max(1, min(budget // words, most_copies(nest, sweep, journal)))
    copies = [
        (r, c) for r, c in ((8, 8), (8, 4), (4, 8), (4, 4), (4, 2), (2, 2), (2, 1), (1, 1)) if r * c <= most
    ]

    products = journal.attempt("tensor-cores", sweep.axis.span, partial(products_in, nest, sweep, pair, most))
    if products and journal.allows("tensor-cores", sweep.axis.span):
        copies = [each for each in copies if min(each) > 1]
        buffers += buffers > 1  # they are done with a tile before the next has come
    else:
        products = None

    def layout(sizes: tuple[int, ...]) -> Layout:
        down, along, rows, columns, depth = sizes
        registers = 256 if rows * columns * words > _ACCUMULATOR_WORDS else 128
        sides = [Side(y, down, rows), Side(x, along, columns)]
        return Layout(nest, sweep, Sizes(sides, depth, buffers, registers), products)

    def blocks(held: int) -> list[tuple[int, int]]:
        """With all the registers that a thread can have, only two smaller blocks fit side by side."""
        halves = [(16, 8), (8, 16)] if products else [(8, 16), (16, 8)]
        whole = [(16, 16)] * (held <= _ACCUMULATOR_WORDS)
        return halves + whole if products else whole + halves

    def choose(name: str, copies: list[tuple[int, int]]) -> Layout | None:
        shapes = [
            (*threads, *each, depth)
            for each in copies
            for threads in blocks(each[0] * each[1] * words)
            for depth in (16, 8, 32, 4)
        ]
        shapes = [sizes for sizes in shapes if layout(sizes).bytes <= shared_room(nest)]
        meaning = "threads down and across, results down and across for each, depth"
        return layout(journal.choose(name, meaning, shapes)) if shapes else None

    large = choose("tiles", copies[:4])
    if large is None:
        journal.refused("stage", sweep.axis.span, "shared memory has no room for a tile of each read")
        return
    filled = [at_least(side.axis.count, side.length // 4) for side in large.sides]
    smaller = [(r, c) for r, c in copies if 4 * r * c <= copies[0][0] * copies[0][1] and r * c > 2]
    small = (
        choose("small-tiles", smaller[:3]) if smaller and journal.allows("fill-device", nest.span) else None
    )
    yield large, [*filled, at_least(large.tiles, per_processor(1) if small else _FEWEST_TILES)]
    if small:
        yield (
            small,
            [
                *(at_least(side.axis.count, side.length // 4) for side in small.sides),
                at_least(small.tiles, _FEWEST_TILES),
            ],
        )


def _words(nest: Nest, sweep: Sweep) -> tuple[int, int]:
    """The registers that one iteration's results take during the loop, and how many all may take."""
    assert isinstance(loop := nest.body[sweep.position], Loop)
    kept = {s.symbol for s in nest.body[: sweep.position] if isinstance(s, Declare)} - {sweep.axis.symbol}
    first = Flow(loop.body)
    changed = [s for s in kept & nest.origins.effects(loop).writes if first.is_read(first.entry, s)]
    words = sum(-(-(ty.size_of(symbol.type) or 0) // 4) for symbol in changed)
    writes = not nest.origins.effects(loop).writes.isdisjoint(nest.origins.memory)
    # Wide operands take twice as long to fetch, so each must serve as many results.
    wide = max(read.size for read in sweep.reads) > 4
    return max(1, words), _COSTLY_WORDS if is_costly(loop) or writes else _ACCUMULATOR_WORDS * (
        1 + (wide and words > 1)
    )


def is_costly(loop: Loop, terms: Sequence[Term] = ()) -> bool:
    """Apart from the `terms`."""
    apart = {id(term.node) for term in terms}
    nodes = list(walk(loop.body, (lambda node: id(node) in apart) if apart else None))
    return len(nodes) > _LARGEST_CHEAP or any(map(is_slow, nodes))


def is_slow(node: Node) -> bool:
    if isinstance(node, Intrinsic):
        return node.name not in _CHEAP_CALLS and node.name[:-1] not in _CHEAP_CALLS
    if isinstance(node, Binary):
        return node.op in ("/", "%") and not isinstance(node.right, Const)
    return isinstance(node, Loop | Call)


def most_copies(nest: Nest, sweep: Sweep, journal: Journal) -> int:
    """How many iterations may share a thread, which keeps the variables of them all."""
    if nest.shares_variables:
        journal.refused(
            "register-tile", nest.span, "a function or an array's length uses the loop's variables"
        )
    if nest.shares_variables or not journal.allows("register-tile", nest.span):
        return 1
    kept = (s.symbol for s in nest.body[: sweep.position] if isinstance(s, Declare))
    bytes = sum(ty.size_of(symbol.type) or 0 for symbol in kept if symbol.storage != "static")
    return max(1, _MOST_KEPT // max(1, bytes))
