"""What may run for an iteration that the program does not have."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.origins import NOTHING
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.library import UNBOUNDED
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Body,
    Call,
    Expr,
    If,
    Index,
    IndirectCall,
    Intrinsic,
    Loop,
    Node,
    Stmt,
)
from hicupy.ir.traverse import walk
from hicupy.passes.declarations import split_declaration
from hicupy.rules.nest import Nest


def may_fail(nest: Nest, node: Node) -> bool:
    """On values that the program never brings together. Accesses to device memory are not counted."""
    match node:
        case Binary(ty.Int(), "/" | "%", right=divisor) | Assign(ty.Int(), value=divisor, op="/" | "%"):
            return (build.constant(divisor) or 0) <= 0
        case Intrinsic(name=name, arguments=arguments):
            return name in UNBOUNDED or not all(ty.is_arithmetic(value.type) for value in (node, *arguments))
        case Index():
            return not NOTHING < nest.origins.places(node) <= nest.origins.memory
    return isinstance(node, Call | IndirectCall | Loop)


def only_where(nest: Nest, body: Body, holds: Expr) -> list[Stmt]:
    """Plain arithmetic needs no test, and the addresses which it gives can then be followed."""
    made: list[Stmt] = []
    for statement in body:
        effects = nest.origins.effects(statement)
        quiet = not effects.impure and (effects.reads | effects.writes).isdisjoint(nest.origins.memory)
        if quiet and not any(may_fail(nest, node) for node in walk(statement)):
            made.append(statement)
            continue
        declared, work = split_declaration(statement)
        if declared and ty.is_arithmetic(declared.symbol.type):
            declared = replace(declared, value=build.convert(build.const(0), declared.symbol.type))
        made += (*filter(None, [declared]), If(holds, work, span=statement.span))
    return made
