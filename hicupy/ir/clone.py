"""Copies of statements that share no variable, target or node with the original."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

from hicupy.ir import types as ty
from hicupy.ir.nodes import Expr, Node, Symbol, Target, Var
from hicupy.ir.traverse import Tree, rewrite


def fresh(expr: Expr) -> Expr:
    """The same expression in new nodes, since analyses tell nodes apart by their `id`."""
    return rewrite(expr, dataclasses.replace)


def with_values(tree: Tree, values: Mapping[Symbol, Expr]) -> Tree:
    """Unlike `substitute`, each use gets nodes of its own, and keeps its place in the source."""

    def change(node: Node) -> Node:
        if isinstance(node, Var) and node.symbol in values:
            return dataclasses.replace(fresh(values[node.symbol]), span=node.span)
        return node

    return rewrite(tree, change)


class Cloner:
    """The `own` symbols and `targets` get new ones, and the variables in `direct` are replaced."""

    def __init__(self, own: set[Symbol], targets: set[Target], direct: Mapping[Symbol, Expr]) -> None:
        self.direct = direct
        self.symbols = {symbol: copy.copy(symbol) for symbol in own}
        self.targets = {target: copy.copy(target) for target in targets}
        for symbol in self.symbols.values():
            symbol.type = self._type(symbol.type)

    def _type(self, type: ty.Type) -> ty.Type:
        match type:
            case ty.Pointer(target, qualifiers):
                return ty.Pointer(self._type(target), qualifiers)
            case ty.Array(element, length):
                return ty.Array(
                    self._type(element), rewrite(length, self.clone) if isinstance(length, Expr) else length
                )
        return type

    def clone(self, node: Node) -> Node:
        if isinstance(node, Var) and node.symbol in self.direct:
            return dataclasses.replace(self.direct[node.symbol], span=node.span)
        updates: dict[str, Any] = {"type": self._type(node.type)} if isinstance(node, Expr) else {}
        for field in dataclasses.fields(node):
            value = getattr(node, field.name)
            if isinstance(value, Symbol):
                updates[field.name] = self.symbols.get(value, value)
            elif isinstance(value, Target):
                updates[field.name] = self.targets.get(value, value)
        return dataclasses.replace(node, **updates)
