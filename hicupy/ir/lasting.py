"""A region is no scope, so a `shape` in it still holds for the host code that follows."""

from hicupy.ir import build
from hicupy.ir.directives import Partition, Shape
from hicupy.ir.nodes import Assign, Body, Call, Declare, IndirectCall, Step
from hicupy.ir.traverse import contains, find, symbols, walk


def lasting_shapes(region: Body) -> list[Shape]:
    """Those that the host can work out after the launch. The others end with the region."""
    shapes = [statement for statement in region if isinstance(statement, Shape)]
    if not shapes:
        return []
    changed = {build.root(node.target) for node in walk(region) if isinstance(node, Assign | Step)}
    changed |= {node.symbol for node in find(region, Declare)}
    changed |= {build.root(loop.index) for loop in find(region, Partition)}
    return [s for s in shapes if changed.isdisjoint(symbols(s)) and not contains(s, (Call, IndirectCall))]
