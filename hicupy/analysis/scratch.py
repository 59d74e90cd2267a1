"""Recognise an outside array that each iteration uses as its own working space."""

from collections.abc import Iterator

from hicupy.analysis.origins import Origins
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Call, Declare, Eval, Intrinsic, Node, Step, Stmt, Symbol
from hicupy.ir.traverse import children, find, symbols, walk


class _Uses:
    def __init__(self, array: Symbol, kernel: Kernel, origins: Origins) -> None:
        self.array, self.origins = array, origins
        self.functions = {function.symbol: function for function in kernel.functions}

    def touches(self, node: Node) -> bool:
        effects = self.origins.effects(node)
        return self.array in effects.reads or self.array in effects.writes

    def is_local(self, node: Node, loops: list[Partition]) -> bool:
        if not self.touches(node):
            return True
        if isinstance(node, Partition):
            loops = [*loops, node]
            own = walk(node.body, skip=lambda inner: isinstance(inner, Partition) or not self.touches(inner))
            if any(isinstance(inner, Eval | Declare) for inner in own):
                return self._starts_by_filling(loops)
        inner = [child for child in children(node) if self.touches(child)]
        return bool(inner) and all(isinstance(child, Stmt) and self.is_local(child, loops) for child in inner)

    def _executed(self, body: tuple[Stmt, ...], entered: set[Symbol]) -> Iterator[Node]:
        """The nodes of a body, with those of each callee after its first call."""
        for node in walk(body):
            yield node
            if isinstance(node, Call) and node.callee not in entered:
                entered.add(node.callee)
                yield from self._executed(self.functions[node.callee].body, entered)

    def _starts_by_filling(self, loops: list[Partition]) -> bool:
        effects, array = self.origins.effects, self.array
        varying = {symbol for loop in loops for symbol in symbols(loop.index)}
        inside = {id(node) for node in self._executed(loops[-1].body, set())}
        for node in self._executed(loops[0].body, set()):
            if isinstance(node, Call):
                passed = zip(self.functions[node.callee].parameters, node.arguments, strict=True)
                varying.update(
                    parameter for parameter, argument in passed if effects(argument).reads & varying
                )
            if not isinstance(node, Assign | Step | Declare | Intrinsic):
                continue
            if id(node) in inside and self.touches(node) and not any(map(self.touches, find(node, Call))):
                target = node.target if isinstance(node, Assign) else next(iter(children(node)), node)
                fills = array in effects(node).writes and array not in effects(node).reads
                return fills and varying.isdisjoint(effects(target).reads)
            if effects(node).reads & varying:
                varying |= effects(node).writes - {array}
        return False


def is_scratch(array: Symbol, kernel: Kernel, origins: Origins) -> bool:
    """Only partitioned loops use it, and each begins by writing an element that all iterations write."""
    uses = _Uses(array, kernel, origins)
    read = array in origins.effects(kernel.body).reads
    return read and all(uses.is_local(statement, []) for statement in kernel.body)
