"""Plan one statement: as a kernel, or by the memory that the host will use to run it."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.calls import reachable
from hicupy.analysis.origins import Origins, free_variables
from hicupy.analysis.scratch import as_scratch
from hicupy.auto.divide import Divider
from hicupy.auto.footprints import footprint_of
from hicupy.auto.outline import is_visible, outlined, trial
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.auto import Footprint, Plan
from hicupy.ir.clone import with_values
from hicupy.ir.directives import Partition, Region
from hicupy.ir.kernel import Capture, Kernel
from hicupy.ir.nodes import (
    Assign,
    Body,
    Call,
    Const,
    Declare,
    Eval,
    Expr,
    IndirectCall,
    Intrinsic,
    Node,
    Opaque,
    Stmt,
    Symbol,
    Var,
)
from hicupy.ir.program import Function, Unit
from hicupy.ir.sequential import outermost_only
from hicupy.ir.traverse import contains, find, symbols
from hicupy.passes.context import Context
from hicupy.passes.loop_checks import check_loops
from hicupy.passes.order_notes import note_order
from hicupy.passes.reduction_checks import check_reductions
from hicupy.passes.stages import check_homes
from hicupy.passes.tidy import drop_unused
from hicupy.rules.journal import Inapplicable
from hicupy.rules.normal import normalised

_ANYWHERE = Footprint(anywhere="written")
# These may run any code of the program.
_LEAVING = ("exit", "longjmp", "raise", "kill", "fork", "pthread", "thrd_", "context", "yield", "strtok")


def plan_of(statement: Stmt, region: Region, host: Function, unit: Unit, context: Context) -> Plan:
    """Raises `Inapplicable` if the device cannot run it. The plan may have no partitioned loop."""
    written = outlined(statement, region, host, unit, context)
    _check_promises(written)
    normal = normalised(written)
    divider = Divider(normal)
    footprint, captures = footprint_of(normal), list(normal.captures)
    reduced = {
        s for loop in find(divider.kernel.body, Partition) for r in loop.reductions for s in symbols(r)
    }
    uses = list(footprint.uses)
    for number, use in enumerate(uses):
        symbol = use.capture.symbol
        if symbol in divider.limits:
            uses[number] = replace(use, reduced=True)
            captures += _limits(divider.limits[symbol], number, symbol.type, use.capture)
        elif symbol in reduced and isinstance(symbol.type, ty.Array):
            uses[number] = replace(use, unknown="written")
    decisions = (*divider.decisions, *written.decisions)
    kernel = replace(divider.kernel, captures=tuple(captures), privates=frozenset(), decisions=decisions)
    # An array that has become private everywhere needs no copy.
    gone = {
        n for n, use in enumerate(uses) if use.capture.symbol in normal.privates - symbols(kernel.body).keys()
    }
    surveys = (
        replace(s, notes=tuple(note for note in s.notes if note.number not in gone))
        for s in footprint.surveys
    )
    footprint = replace(footprint, surveys=tuple(survey for survey in surveys if survey.notes))
    if contains(kernel.body, Partition):
        kernel = drop_unused(kernel if contains(written.body, Partition) else _in_place(kernel), context)
        for run in (check_loops, check_reductions, note_order, check_homes):
            with trial(context):
                kernel = run(kernel, context)
    footprint = replace(footprint, uses=tuple(uses))
    return Plan(kernel, footprint, tuple(divider.assumptions), tuple(divider.nan_takers))


def _check_promises(kernel: Kernel) -> None:
    """A `loop_partition` may count on a scratch array, which only an ordinary kernel makes private."""
    origins, alone = Origins(kernel), replace(kernel, body=outermost_only(kernel.body))
    for loop in find(alone.body, Partition):
        for array in origins.effects(loop).writes & origins.memory:
            scratch = isinstance(array.type, ty.Array) and as_scratch(array, alone, origins)
            if scratch:
                raise Inapplicable(f"the partitioned loop on line {loop.span.line} may share '{array.name}'")


def _limits(ends: tuple[Symbol, Symbol], number: int, type: ty.Type, array: Capture) -> list[Capture]:
    """The section of a reduction is what the host has found to be used."""
    assert isinstance(type, ty.Pointer | ty.Array)
    size = ty.size_of(type.target if isinstance(type, ty.Pointer) else type.element)
    ends[0].host_text = f"HICUPY_FIRST_USED({number}, {size})"
    ends[1].host_text = f"HICUPY_LAST_USED({number}, {size})"
    return [Capture(end, "value", build.var(end), array.span, findable=False) for end in ends]


def _in_place(kernel: Kernel) -> Kernel:
    """Reduce straight into a result, which saves the launches that would load and store it."""
    loops = find(outermost_only(kernel.body), Partition)
    reduced = {s for loop in loops for reduction in loop.reductions for s in symbols(reduction)}
    results = {c.symbol: c.host for c in kernel.captures if c.kind == "object"}
    cells: dict[Symbol, Expr] = {}
    for statement in kernel.body:
        match statement:
            case Eval(Assign(_, Var(symbol=cell) as result, Var(symbol=own), "")) if cell in results:
                if own in reduced and statement.span == kernel.span:
                    cells[own] = result

    def only_moves(statement: Stmt) -> bool:
        if isinstance(statement, Declare):
            return statement.symbol in cells
        return statement.span == kernel.span and not cells.keys().isdisjoint(symbols(statement))

    return replace(kernel, body=with_values(tuple(s for s in kernel.body if not only_moves(s)), cells))


def host_footprint(body: Body, host: Function, unit: Unit, context: Context, region: Region) -> Footprint:
    """What host code may use of the memory that a kernel can."""
    program = context.program
    functions = reachable(body, lambda symbol: None if symbol.system else program.function(symbol))
    known = {function.symbol: function for function in functions}
    kernel = Kernel(region, host, unit, body, (), (), tuple(functions))
    try:
        kernel = kernel.rewritten(lambda node: _as_seen(node, known))
    except Inapplicable:
        return _ANYWHERE
    captures, named = [], symbols(body)
    for symbol, use in free_variables(kernel).items():
        type, path = symbol.type, build.var(symbol)
        if isinstance(type, ty.Signature) or (symbol.system and not isinstance(type, ty.Array)):
            continue
        findable = not symbol.host_text and not symbol.register and context.host.may_have_copy(path)
        large = isinstance(type, ty.Array | ty.Record) and not symbol.register
        if symbol not in named and symbol.is_global and not is_visible(symbol, host, unit, body[0].span):
            if findable or large or ty.is_data_pointer(type):
                return _ANYWHERE
        elif ty.is_data_pointer(type) or isinstance(type, ty.Array):
            inner = type.target if isinstance(type, ty.Pointer) else type
            if not ty.size_of(ty.element_of(inner)) or ty.lengths_of(type)[:1] == [None]:
                return _ANYWHERE
            captures.append(Capture(symbol, "object" if large else "pointer", path, use.span))
        else:
            captures.append(Capture(symbol, "object" if large else "value", path, use.span, findable))
    footprint = footprint_of(replace(kernel, captures=tuple(captures)), reads_memory=False)
    # A static variable of a callee, or one that the statements declare, cannot be named before them.
    statics = [d.symbol for d in kernel.nodes() if isinstance(d, Declare) and d.symbol.storage == "static"]
    hidden = any(ty.holds_pointers(s.type) or s in context.host.escaped for s in statics)
    return _ANYWHERE if hidden else footprint


def _as_seen(node: Node, functions: dict[Symbol, Function]) -> Node:
    """A library function is taken to use what its arguments point to, and nothing else."""
    if isinstance(node, IndirectCall | Opaque):
        raise Inapplicable
    if not isinstance(node, Call):
        return node
    name, signature = node.callee.name, node.callee.type
    if node.callee in functions:
        if len(functions[node.callee].parameters) != len(node.arguments):
            raise Inapplicable
        return node
    if not (node.callee.system or name.startswith("__builtin_")) or any(word in name for word in _LEAVING):
        raise Inapplicable
    assert isinstance(signature, ty.Signature)
    parts: list[Expr] = []
    for position, argument in enumerate(node.arguments):
        pointer, declared = build.unwrap(argument), (signature.parameters or ())[position : position + 1]
        if not isinstance(pointer.type, ty.Pointer) or isinstance(pointer, Const):
            parts.append(argument)
        elif isinstance(target := pointer.type.target, ty.Record) and "FILE" in target.tag:
            continue
        elif isinstance(target, ty.Signature) or ty.holds_pointers(target):
            raise Inapplicable
        else:
            parts.append(Intrinsic(ty.INT, "strlen", (pointer,)))
            only_reads = "const" in getattr(declared[0], "qualifiers", ()) if declared else "printf" in name
            parts += [] if only_reads else [Intrinsic(ty.INT, "memset", (pointer,))]
    # A pointer that is made from a number may lead anywhere.
    result = ty.LONG if ty.is_data_pointer(node.type) else node.type
    return build.cast(Intrinsic(result, "host", tuple(parts), pure=False, span=node.span), node.type)
