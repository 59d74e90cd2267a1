"""Recognise the host statements that replace every element of an array."""

from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.counted import count_loop
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Call,
    Eval,
    Expr,
    Index,
    IndirectCall,
    Loop,
    Node,
    Step,
    Symbol,
    Var,
)
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import contains, symbols

# Each overwrites its first argument, and takes the number of bytes last.
_FILLERS = ("memset", "memcpy", "memmove", "bzero")


def filled_by(statement: Node) -> list[Symbol]:
    match statement:
        case Loop():
            return _by_loops(statement, [])
        case Eval(Call(_, callee, (target, *others))) if callee.system and callee.name in _FILLERS and others:
            array, size = _started_by(target), build.constant(build.uncast(others[-1]))
            if array and size and size == ty.size_of(array.type):
                return [array] * _is_independent(others, [array])
    return []


def _started_by(pointer: Expr) -> Symbol | None:
    """The array, if this points to its first byte."""
    if not isinstance(address := build.unwrap(pointer), AddressOf):
        return None
    part = address.operand
    while (
        isinstance(part, Index) and isinstance(part.base.type, ty.Array) and build.constant(part.index) == 0
    ):
        part = part.base
    return part.symbol if isinstance(part, Var) and isinstance(part.type, ty.Array) else None


def _by_loops(loop: Loop, outer: list[tuple[Expr, int]]) -> list[Symbol]:
    """`for (k = 0; k < length; k++) array[k] = ...`, with a loop for each dimension, in any order."""
    try:
        counted = count_loop(loop)
    except Refusal:
        return []
    start, bound, step = map(build.constant, (counted.start, counted.bound, counted.step))
    if (start, step) != (0, 1) or bound is None or counted.comparison not in ("<", "<="):
        return []
    loops, body = [*outer, (counted.index, bound + (counted.comparison == "<="))], opened(loop.body)
    if len(body) == 1 and isinstance(body[0], Loop):
        return _by_loops(body[0], loops)
    arrays, values = [], []
    for statement in body:
        if not (isinstance(statement, Eval) and isinstance(value := statement.expr, Assign)):
            return []
        while isinstance(value, Assign):
            if value.op or not (array := _covered(value.target, loops)):
                return []
            arrays.append(array)
            value = build.uncast(value.value)
        values.append(value)
    return arrays * _is_independent(values, arrays)


def _covered(element: Expr, loops: list[tuple[Expr, int]]) -> Symbol | None:
    """The array, if each loop runs over the whole of one of its dimensions."""
    unused = dict(loops)
    while isinstance(element, Index) and isinstance(element.base.type, ty.Array):
        count = unused.pop(build.uncast(element.index), 0)
        if not count or count * (ty.size_of(element.type) or 0) != ty.size_of(element.base.type):
            return None
        element = element.base
    whole = isinstance(element, Var) and not unused and len(dict(loops)) == len(loops)
    return build.root(element) if whole else None


def _is_independent(values: list[Expr], arrays: list[Symbol]) -> bool:
    return symbols(values).keys().isdisjoint(arrays) and not contains(
        values, (Assign, Step, Call, IndirectCall)
    )
