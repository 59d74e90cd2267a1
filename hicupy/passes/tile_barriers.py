"""Put a barrier between tiles that use the same memory one after another, if there is none."""

from dataclasses import replace

from hicupy.ir.directives import Barrier, Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Body, Jump, Loop, Node, Stmt, Symbol
from hicupy.ir.tiles import TileClose, TileLoad, TileOpen
from hicupy.ir.traverse import bodies_of, find, map_bodies, targets_in, walk
from hicupy.passes.context import Context


def separate_tiles(kernel: Kernel, context: Context) -> Kernel:
    if not kernel.tiles:
        return kernel
    bodies = [kernel.body, *(body for node in find(kernel.body, Stmt) for body in bodies_of(node))]
    unfenced = {tile for body in bodies for tile in _unfenced(body)}
    pending = False

    def ends_unfenced(node: Node) -> bool:
        return any(isinstance(inner, TileClose) and inner.tile in unfenced for inner in walk(node))

    def visit(body: Body) -> Body:
        nonlocal pending
        result: list[Stmt] = []
        fenced = False
        for statement in body:
            if isinstance(statement, TileOpen) and pending and not fenced:
                result.append(Barrier(span=statement.span))
                fenced = True
            repeats = isinstance(statement, Loop) or (
                isinstance(statement, Partition) and statement.schedule and not statement.schedule.single
            )
            if (repeats or isinstance(statement, TileClose)) and ends_unfenced(statement):
                pending, fenced = True, False
            fenced = isinstance(statement, Barrier) or (
                fenced and isinstance(statement, TileOpen | TileLoad | TileClose)
            )
            result.append(map_bodies(statement, visit))
        return tuple(result)

    return replace(kernel, body=visit(kernel.body))


def _unfenced(body: Body) -> list[Symbol]:
    """The tiles that a thread may still be using when another has gone on past their end."""
    found, opened = [], {}
    for position, statement in enumerate(body):
        if isinstance(statement, TileOpen):
            opened[statement.tile] = position
        elif isinstance(statement, TileClose):
            lifetime = body[opened[statement.tile] : position]
            neighbours = [
                next((s for s in side if not isinstance(s, TileClose)), None)
                for side in (lifetime[::-1], body[position:])
            ]
            left_early = {jump.target for jump in find(lifetime, Jump)} - targets_in(lifetime)
            if left_early or Barrier() not in neighbours:
                found.append(statement.tile)
    return found
