"""Walking and rebuilding trees, whatever their nodes."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from operator import attrgetter, is_not
from typing import Any, TypeVar, cast

from hicupy.ir.nodes import Body, Case, Expr, Jump, Label, Node, Stmt, StmtExpr, Switch, Symbol, Target, Var

N = TypeVar("N", bound=Node)
S = TypeVar("S", bound=Stmt)
Tree = TypeVar("Tree", bound=Node | tuple[Node, ...])

# A statement may be replaced by several, or by none.
Rewriter = Callable[[Any], Node | tuple[Node, ...]]

_BODIES = ("init", "body", "then", "otherwise")
_NEVER_NODES = ("str", "int", "bool", "bytes", "Symbol", "Target", "Field", "tuple[str, ...]")
_MOST_REMEMBERED = 500_000


class _Layout:
    """Where one kind of node keeps its children."""

    def __init__(self, kind: type[Node]) -> None:
        fields = dataclasses.fields(kind)
        held = [f for f in fields if f.type not in _NEVER_NODES and f.metadata.get("child", True)]
        held = [f for f in held if f.name not in ("span", "type")]
        self.slots = tuple(f.name for f in held)
        # Most nodes are operators, whose operands are always there and can be fetched at once.
        plain = all(f.type in ("Expr", Expr) for f in held)
        self.operand: Callable[[Node], Any] | None
        self.operand = attrgetter(*self.slots) if plain and len(held) == 1 else None
        self.backwards = attrgetter(*self.slots[::-1]) if plain and len(held) > 1 else None
        self.names = tuple(f.name for f in fields)
        self.setters = tuple(getattr(kind, name).__set__ for name in self.names)


class _Layouts(dict[type[Node], _Layout]):
    def __missing__(self, kind: type[Node]) -> _Layout:
        return self.setdefault(kind, _Layout(kind))


_LAYOUTS = _Layouts()


class _Walks:
    """The nodes of the statements walked lately. Each statement's are a run within its parent's."""

    def __init__(self) -> None:
        # By identity. Each run starts with its statement, which keeps the id taken.
        self.runs: dict[int, tuple[list[Node], slice]] = {}
        self.size = 0

    def nodes_of(self, statement: Node) -> list[Node]:
        if known := self.runs.get(id(statement)):
            return known[0][known[1]]
        if self.size > _MOST_REMEMBERED:
            self.runs, self.size = {}, 0
        self._gather(statement, nodes := list[Node]())
        self.size += len(nodes)
        return nodes

    def _gather(self, statement: Node, nodes: list[Node]) -> None:
        if known := self.runs.get(id(statement)):
            nodes += known[0][known[1]]
            return
        start = len(nodes)
        nodes.append(statement)
        for child in children(statement):
            if isinstance(child, Stmt):
                self._gather(child, nodes)
            else:
                nodes += _descend([child], None)
        self.runs[id(statement)] = nodes, slice(start, len(nodes))


_WALKS = _Walks()


def children(node: Node) -> list[Node]:
    found: list[Node] = []
    for name in _LAYOUTS[type(node)].slots:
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
        return chain.from_iterable(map(_WALKS.nodes_of, roots))
    return _descend(roots[::-1], skip)


def walk_outside(trees: Iterable[Node], kinds: type[Stmt] | tuple[type[Stmt], ...]) -> Iterator[Node]:
    """A faster `walk` that skips the statements of these kinds."""
    for node in (nodes := walk(trees)):
        if isinstance(node, kinds):
            deque(islice(nodes, len(_WALKS.nodes_of(node)) - 1), maxlen=0)
        else:
            yield node


def _descend(pending: list[Node], skip: Callable[[Node], bool] | None) -> Iterator[Node]:
    while pending:
        node = pending.pop()
        if skip is not None and skip(node):
            continue
        yield node
        if not (layout := _LAYOUTS[type(node)]).slots:
            continue
        if layout.backwards:
            pending += layout.backwards(node)
        elif layout.operand:
            pending.append(layout.operand(node))
        else:
            pending += children(node)[::-1]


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


def targets_outside(tree: Node | Body) -> set[Target]:
    """Where the jumps that leave the tree lead."""
    targets = {jump.target for jump in find(tree, Jump)}
    return targets and targets - targets_in(tree)


def outer_cases(tree: Node | Iterable[Node]) -> list[Case]:
    """Those that belong to a `switch` around the tree."""
    return [node for node in walk(tree, skip=lambda n: isinstance(n, Switch)) if isinstance(node, Case)]


def node_count(tree: Node | Iterable[Node]) -> int:
    return sum(1 for _ in walk(tree))


def map_each(nodes: Iterable[N], change: Rewriter) -> tuple[N, ...]:
    """A tuple in which nothing changes is itself the result, so what is known about it still holds."""
    result: list[Any] = []
    for node in nodes:
        changed = change(node)
        if isinstance(changed, tuple):
            result += changed
        else:
            result.append(changed)
    return nodes if isinstance(nodes, tuple) and is_same(nodes, result) else tuple(result)


def is_same(old: Sequence[object], new: Sequence[object]) -> bool:
    return len(old) == len(new) and not any(map(is_not, old, new))


def _updated(node: N, updates: dict[str, Any]) -> N:
    """`dataclasses.replace` in a third of the time."""
    layout, copy = _LAYOUTS[type(node)], object.__new__(type(node))
    for name, set_field in zip(layout.names, layout.setters, strict=True):
        set_field(copy, updates[name] if name in updates else getattr(node, name))
    return copy


def map_children(node: N, change: Rewriter) -> N:
    updates: dict[str, Any] = {}
    for name in _LAYOUTS[type(node)].slots:
        old = getattr(node, name)
        if isinstance(old, Node):
            if (new := change(old)) is not old:
                updates[name] = new
        elif type(old) is tuple and old and isinstance(old[0], Node):
            if (new := map_each(old, change)) is not old:
                updates[name] = new
    return _updated(node, updates) if updates else node


def rewrite(tree: Tree, change: Rewriter) -> Tree:
    """Apply `change` to every node, children first."""

    def visit(node: Node) -> Node | tuple[Node, ...]:
        return change(map_children(node, visit) if _LAYOUTS[type(node)].slots else node)

    return cast(Tree, map_each(tree, visit) if isinstance(tree, tuple) else visit(tree))


def rewrite_statements(body: Body, change: Rewriter) -> Body:
    """A faster `rewrite`, for a `change` that leaves every node but a statement as it is."""
    if contains(body, StmtExpr):
        return rewrite(body, change)

    def visit(statements: Body) -> Body:
        return map_each(statements, lambda statement: change(map_bodies(statement, visit)))

    return visit(body)


def substitute(tree: Tree, values: Mapping[Symbol, Expr]) -> Tree:
    if not values:
        return tree
    return rewrite(tree, lambda node: values.get(node.symbol, node) if type(node) is Var else node)


def bodies_of(statement: Stmt) -> list[Body]:
    return [getattr(statement, name) for name in _BODIES if hasattr(statement, name)]


def map_bodies(statement: S, change: Callable[[Body], Body]) -> S:
    """Change each list of statements that a statement holds, in order."""
    updates: dict[str, Any] = {}
    for name in _BODIES:
        if (old := getattr(statement, name, None)) is not None and not is_same(old, new := change(old)):
            updates[name] = new
    return _updated(statement, updates) if updates else statement
