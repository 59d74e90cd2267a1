"""Rewrite a `switch` so that threads can be masked through it."""

from dataclasses import replace

from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Block, Case, Expr, If, Stmt, Switch
from hicupy.ir.traverse import outer_cases
from hicupy.passes.declarations import split_declaration


def as_branches(node: Switch) -> Stmt:
    """A row of `if`s, each of which also runs when the one before falls through."""
    body = node.body
    while len(body) == 1 and isinstance(body[0], Block) and body[0].exit is None:
        body = body[0].body
    cases = [statement for statement in body if isinstance(statement, Case)]
    if len(cases) != len(outer_cases(body)):
        message = "a 'switch' around barriers or shared tiles must have all its cases at one level"
        raise Refusal("unsupported", node.span, message, "use 'if' and 'else' instead")
    result, selector = build.bind("selector", node.selector, node.span)

    def matches(case: Case) -> Expr:
        if case.low is None or case.high is None:
            return build.conjunction(build.unary("!", matches(other)) for other in cases if other.low)
        type = ty.promote(selector.type)
        low, high = build.cast(case.low, type), build.cast(case.high, type)
        return build.conjunction([build.binary(">=", selector, low), build.binary("<=", selector, high)])

    entered: Expr = build.const(0)
    for statement in body:
        if isinstance(statement, Case):
            declared, entered = build.bind(
                "entered", build.binary("||", entered, matches(statement)), statement.span
            )
            result += (*declared, If(entered, (), span=statement.span))
            continue
        declaration, rest = split_declaration(statement)
        if result and isinstance(arm := result[-1], If):
            result = (*result[:-1], *filter(None, [declaration]), replace(arm, then=arm.then + rest))
        elif declaration:
            result += (declaration,)
    return Block(result, node.exit, span=node.span)
