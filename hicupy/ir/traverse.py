"""Walking and rebuilding trees, whatever their nodes."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, repeat
from operator import is_not
from typing import Any, TypeVar, cast

from hicupy.ir.nodes import Body, Expr, Label, Node, Stmt, Symbol, Target, Var

N = TypeVar("N", bound=Node)
S = TypeVar("S", bound=Stmt)
Tree = TypeVar("Tree", bound=Node | tuple[Node, ...])

# A statement may be replaced by several, or by none.
Rewriter = Callable[[Any], Node | tuple[Node, ...]]

_BODIES = ("init", "body", "then", "otherwise")
_NEVER_NODES = ("str", "int", "bool", "bytes", "Symbol", "Target", "Field", "tuple[str, ...]")


class _Slots(dict[type[Node], tuple[str, ...]]):
    """For each kind of node, the fields that may hold children."""

    def __missing__(self, kind: type[Node]) -> tuple[str, ...]:
        fields = (f for f in dataclasses.fields(kind) if f.type not in _NEVER_NODES)
        names = (f.name for f in fields if f.metadata.get("child", True))
        return self.setdefault(kind, tuple(name for name in names if name not in ("span", "type")))


_SLOTS = _Slots()

# The nodes of the statements walked lately, by identity. Each list starts with its statement, which
# keeps the id taken.
_WALKED: dict[int, list[Node]] = {}
_MOST_WALKED = 256


def children(node: Node) -> list[Node]:
    found: list[Node] = []
    for name in _SLOTS[type(node)]:
        value = getattr(node, name)
        if isinstance(value, Node):
            found.append(value)
        elif type(value) is tuple and value and isinstance(value[0], Node):
            found += value
    return found


def walk(tree: Node | Iterable[Node] | None, skip: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Every node in source order, parents first, leaving out the subtrees that `skip` accepts."""
    roots = [] if tree is None else [tree] if isinstance(tree, Node) else list(tree)
    if skip is None and roots and isinstance(roots[0], Stmt):
        return chain.from_iterable(map(_recall, roots))
    return _descend(roots[::-1], skip)


def _recall(root: Node) -> Iterable[Node]:
    return _WALKED.get(id(root)) or _remember(root)


def _remember(root: Node) -> Iterator[Node]:
    """Lazy, so that a search which stops early does not pay for the whole tree."""
    nodes = []
    for node in _descend([root], None):
        nodes.append(node)
        yield node
    if len(_WALKED) >= _MOST_WALKED:
        _WALKED.clear()
    _WALKED[id(root)] = nodes


def _descend(pending: list[Node], skip: Callable[[Node], bool] | None) -> Iterator[Node]:
    while pending:
        node = pending.pop()
        if skip is None or not skip(node):
            yield node
            # This is `children`, backwards and without the call: passes spend most of their time here.
            for name in _SLOTS[type(node)][::-1]:
                value = getattr(node, name)
                if isinstance(value, Node):
                    pending.append(value)
                elif type(value) is tuple and value and isinstance(value[0], Node):
                    pending += value[::-1]


def find(tree: Node | Iterable[Node] | None, kind: type[N]) -> Iterator[N]:
    return (node for node in walk(tree) if isinstance(node, kind))


def contains(tree: Node | Iterable[Node] | None, kinds: type | tuple[type, ...]) -> bool:
    return any(map(isinstance, walk(tree), repeat(kinds)))


def symbols(tree: Node | Iterable[Node] | None) -> dict[Symbol, Var]:
    """The variables mentioned, each with its first mention."""
    found: dict[Symbol, Var] = {}
    for node in find(tree, Var):
        found.setdefault(node.symbol, node)
    return found


def targets_in(tree: Node | Iterable[Node]) -> set[Target]:
    """The jump targets that the tree itself defines."""
    found: set[Target] = set()
    for node in walk(tree):
        if isinstance(node, Label):
            found.add(node.target)
        elif isinstance(node, Stmt):
            found.update(filter(None, (getattr(node, "exit", None), getattr(node, "next", None))))
    return found


def map_each(nodes: Iterable[N], change: Rewriter) -> tuple[N, ...]:
    result: list[Node] = []
    for node in nodes:
        changed = change(node)
        result += changed if isinstance(changed, tuple) else (changed,)
    return cast(tuple[N, ...], tuple(result))


def map_children(node: N, change: Rewriter) -> N:
    updates: dict[str, Any] = {}
    for name in _SLOTS[type(node)]:
        old = getattr(node, name)
        if isinstance(old, Node):
            if (new := change(old)) is not old:
                updates[name] = new
        elif type(old) is tuple and old and isinstance(old[0], Node):
            new = map_each(old, change)
            if len(new) != len(old) or any(map(is_not, old, new)):
                updates[name] = new
    return dataclasses.replace(node, **updates) if updates else node


def rewrite(tree: Tree, change: Rewriter) -> Tree:
    """Apply `change` to every node, children first."""

    def visit(node: Node) -> Node | tuple[Node, ...]:
        return change(map_children(node, visit) if _SLOTS[type(node)] else node)

    return cast(Tree, map_each(tree, visit) if isinstance(tree, tuple) else visit(tree))


def substitute(tree: Tree, values: Mapping[Symbol, Expr]) -> Tree:
    return rewrite(tree, lambda node: values.get(node.symbol, node) if isinstance(node, Var) else node)


def bodies_of(statement: Stmt) -> list[Body]:
    return [getattr(statement, name) for name in _BODIES if hasattr(statement, name)]


def map_bodies(statement: S, change: Callable[[Body], Body]) -> S:
    """Change each list of statements that a statement holds, in order."""
    updates: dict[str, Any] = {
        name: change(getattr(statement, name)) for name in _BODIES if hasattr(statement, name)
    }
    return dataclasses.replace(statement, **updates) if updates else statement
