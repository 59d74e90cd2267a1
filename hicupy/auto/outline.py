"""A sequential statement as a kernel: its callees inlined, and its variables settled with no promise made."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from hicupy.analysis.calls import callers_closure
from hicupy.analysis.flow import path_of
from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import REACHED, Origins, addressed_in, declared_in, free_variables
from hicupy.auto.pointer_loops import with_integer_indices
from hicupy.diagnostics import Refusal, Report, Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.clone import Cloner, fresh
from hicupy.ir.directives import Atomic, Partition, Region
from hicupy.ir.kernel import Capture, Kernel
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Body,
    Cast,
    Const,
    Declare,
    Expr,
    Index,
    Intrinsic,
    Label,
    Loop,
    Node,
    Return,
    Step,
    Stmt,
    Symbol,
    Unary,
    Var,
)
from hicupy.ir.paths import spell
from hicupy.ir.program import Function, Unit
from hicupy.ir.traverse import contains, find, outer_cases, rewrite, symbols, targets_outside, walk
from hicupy.passes.atomics import lower_atomics
from hicupy.passes.callees import gather_callees
from hicupy.passes.context import Abandoned, Context
from hicupy.passes.inline import inline_callees
from hicupy.passes.members import split_members
from hicupy.passes.outline import without_statics
from hicupy.passes.shapes import resolve_shapes
from hicupy.passes.structure import check_directives
from hicupy.passes.variable_checks import check_statics
from hicupy.rules.inline import inline
from hicupy.rules.journal import Inapplicable, Journal

LARGEST_SCRATCH = 16 << 10  # bytes; every thread needs its own
_LARGEST_VALUE = 256  # bytes; a kernel's parameters are limited to 4 KiB


@contextmanager
def trial(context: Context) -> Iterator[None]:
    """What would be an error in a kernel is here a reason to leave the statement on the host."""
    outer, context.report = context.report, Report()
    try:
        yield
    except Refusal as refusal:
        context.report.add(refusal.diagnostic)
    except Abandoned:
        assert context.report.error_count
    finally:
        report, context.report = context.report, outer
    for problem in report.diagnostics:
        if problem.severity == "error":
            raise Inapplicable(f"on line {problem.span.line}, {problem.message}")


def outlined(statement: Stmt, region: Region, host: Function, unit: Unit, context: Context) -> Kernel:
    """Raises `Inapplicable`. A variable that it writes is the kernel's own, loaded first and stored last.

    Its `privates` are the small arrays that it writes, and that the host does not read afterwards.
    """
    if targets_outside(statement) or contains(statement, Return) or outer_cases(statement):
        raise Inapplicable("a 'return', 'break', 'continue' or 'goto' leaves it")
    if contains(statement, Label) or any(d.symbol.storage == "static" for d in find(statement, Declare)):
        raise Inapplicable("it holds a label or a static variable")
    kernel = Kernel(region, host, unit, region.body, (), ())
    with trial(context):
        kernel = gather_callees(kernel, context, promised=False)
    for run in (check_directives, _settle_atomics, inline_callees, resolve_shapes, _inline):
        with trial(context):
            kernel = run(kernel, context)
    with trial(context):
        kernel = check_statics(split_members(_propagated(kernel), context), context)
    kernel = with_integer_indices(_Outliner(kernel, statement, context).result())
    _check_pointers(kernel)
    return kernel


def _settle_atomics(kernel: Kernel, context: Context) -> Kernel:
    """With no loop that the user has partitioned, an atomic update is an ordinary one."""
    if any(isinstance(node, Partition) for node in kernel.nodes()):
        return lower_atomics(kernel, context)
    return kernel.rewritten(lambda node: node.body if isinstance(node, Atomic) else node)


def _inline(kernel: Kernel, context: Context) -> Kernel:
    """Small functions become expressions. The others are inlined if they use arrays or outside variables."""
    journal = Journal(replace(kernel.unit.settings, disabled=frozenset()), kernel.name)
    kernel = inline(kernel, journal)

    def matters(node: Node) -> bool:
        return (isinstance(node, Var) and node.symbol.is_global) or (
            isinstance(node, Expr) and ty.is_data_pointer(node.type)
        )

    return inline_callees(kernel, context, callers_closure(kernel.functions, matters))


def _propagated(kernel: Kernel) -> Kernel:
    """Put the arguments of inlined calls in place of the parameters, and of the lengths in their types."""
    nodes = list(kernel.nodes())
    changed = Counter(build.root(n.target) for n in nodes if isinstance(n, Assign | Step))
    changed.update(build.root(loop.index) for loop in find(kernel.body, Partition))
    unsteady, own = addressed_in(nodes).union(changed), declared_in(walk(kernel.body))
    direct: dict[Symbol, Expr] = {}

    def is_steady(node: Node) -> bool:
        match node:
            case Var(symbol=symbol):
                return symbol in direct or not (symbol in unsteady or symbol in own or symbol.volatile)
            case AddressOf(operand=Var(symbol=symbol) | Index(_, Var(ty.Array(), symbol), Const())):
                return symbol not in own
            case Binary(op="+" | "-" | "*", left=left, right=right):
                return is_steady(left) and is_steady(right)
            case Cast(operand=operand) | Unary(operand=operand):
                return is_steady(operand)
        return isinstance(node, Const)

    cloner = Cloner(set(), set(), direct)
    for node in find(kernel.body, Declare):
        symbol = node.symbol
        given = symbol.storage == "parameter" or symbol.host_text
        if given and node.value and symbol not in unsteady and is_steady(node.value):
            direct[symbol] = rewrite(node.value, cloner.clone)
    if not direct:
        return kernel
    cloner = Cloner(own - direct.keys(), set(), direct)

    def clone(node: Node) -> Node | Body:
        if isinstance(node, Var | Declare) and node.symbol in direct:
            return () if isinstance(node, Declare) else replace(fresh(direct[node.symbol]), span=node.span)
        return cloner.clone(node)

    return replace(kernel, body=rewrite(kernel.body, clone))


def is_visible(symbol: Symbol, host: Function, unit: Unit, at: Span) -> bool:
    """Whether its name means a file-scope variable at this place of a function."""
    hiding = (*host.parameters, *declared_in(walk(host.body)))
    return (
        symbol in unit.declared
        and symbol.span.start < at.start
        and (symbol.storage == "file" or ty.size_of(symbol.type) is not None)
        and all(other.name != symbol.name for other in hiding)
    )


class _Outliner:
    def __init__(self, kernel: Kernel, statement: Stmt, context: Context) -> None:
        self.kernel, self.statement, self.context = kernel, statement, context
        origins = Origins(kernel)
        self.written, self.flow = origins.effects(kernel.body).writes, kernel_flow(kernel, origins)
        self.in_callees = kernel.in_callees()
        self.named = symbols(statement)
        self.captures: list[Capture] = []
        self.unread: set[Symbol] = set()
        self.before: list[Stmt] = []
        self.after: list[Stmt] = []

    def result(self) -> Kernel:
        kernel = self.kernel
        for node in kernel.nodes():
            if isinstance(node, Var | Index) and "volatile" in build.qualifiers_of(node):
                raise Inapplicable(f"line {node.span.line} uses something volatile")
            if isinstance(node, Intrinsic) and node.name == "printf" and not contains(kernel.body, Partition):
                raise Inapplicable(f"line {node.span.line} prints")
        for symbol, use in free_variables(kernel).items():
            self._classify(symbol, use.span if use.span.file else kernel.span)
        body = (*self.before, *kernel.body, *self.after)
        kernel = replace(kernel, body=body, captures=tuple(self.captures), privates=frozenset(self.unread))
        return without_statics(kernel, declared_in(self.before) | self.unread)

    def _classify(self, symbol: Symbol, span: Span) -> None:
        kernel, path = self.kernel, self.kernel.paths.get(symbol, build.var(symbol))
        if symbol.host_text or isinstance(path, AddressOf | Intrinsic):
            self.captures.append(Capture(symbol, "value", path, span, findable=False))
            return
        first = next(iter(symbols(path)))
        if first.storage == "external" and ty.size_of(first.type) is None:
            self.context.program.search(first.name)
        if first.is_global and first not in self.named:
            if not is_visible(first, kernel.host, kernel.unit, self.statement.span):
                raise Inapplicable(f"a function uses '{first.name}', which cannot be named here")
        capture = Capture(symbol, "value", path, span, findable=self.context.host.may_have_copy(path))
        if isinstance(symbol.type, ty.Array):
            if symbol.type.length in (None, 0) or (symbol.type.length == 1 and not isinstance(path, Var)):
                raise Inapplicable(f"the length of '{spell(path)}' is not known")
            self.captures.append(replace(capture, kind="object"))
            small = 0 < (ty.size_of(symbol.type) or 0) <= LARGEST_SCRATCH
            if small and symbol in self.written and not self._is_read_later(capture):
                self.unread.add(symbol)
        elif (ty.size_of(symbol.type) or 0) > _LARGEST_VALUE:
            self.captures.append(replace(capture, kind="object"))
        else:
            capture = replace(capture, kind="pointer") if ty.is_data_pointer(symbol.type) else capture
            self._written(capture) if symbol in self.written else self.captures.append(capture)

    def _written(self, capture: Capture) -> None:
        symbol, span, name = capture.symbol, self.kernel.span, spell(capture.host)
        if symbol in self.in_callees:
            raise Inapplicable(f"it sets '{name}', which a function that cannot be inlined uses")
        own, lives, whole = build.var(symbol), self._is_read_later(capture), build.root(capture.host)
        if lives and (ty.holds_pointers(symbol.type) or isinstance(symbol.type, ty.Pointer)):
            raise Inapplicable(f"it moves the pointer '{name}', which is used afterwards")
        if lives and whole and whole.register:
            raise Inapplicable(f"it leaves a result in '{name}', which is declared 'register'")
        self.before.append(Declare(symbol))
        if self.flow.is_read(self.flow.entry, symbol) or (lives and not self.flow.always_sets(symbol)):
            initial = Symbol(f"{symbol.name}_initial", symbol.type)
            self.captures.append(replace(capture, symbol=initial))
            self.before.append(build.assign(own, build.var(initial), span))
        if lives:
            result = Symbol(symbol.name, symbol.type)
            self.captures.append(replace(capture, symbol=result, kind="object"))
            self.after.append(build.assign(build.var(result), build.var(symbol), span))

    def _is_read_later(self, capture: Capture) -> bool:
        whole, host = build.root(capture.host), self.kernel.host
        if whole is None or whole.generated or self.context.host.directives_for(capture.host):
            return True
        self.context.find_readers(host, whole)
        # A caller may have passed its address, to be read under a parameter's name.
        if whole.storage not in ("local", "parameter") and whole in self.context.host.addressed:
            return True
        path = path_of(capture.host)[0]
        return bool(self.context.host.read_after(host, self.statement, whole, path, scratch=False))


def _check_pointers(kernel: Kernel) -> None:
    """Each array gets a copy of its own, so nothing may depend on where the host has it."""
    origins = Origins(kernel)
    for node in kernel.nodes():
        line = f"line {node.span.line}"
        match node:
            case Index(base=Expr(ty.Pointer()) as pointer) if REACHED in origins.pointees(pointer):
                raise Inapplicable(
                    f"{line} follows a pointer that is read from memory, and may lead anywhere"
                )
            case Binary(ty.Int(), op, Expr(ty.Pointer()) as left, Expr(ty.Pointer()) as right) if (
                op not in ("&&", "||", ",") and len(origins.pointees(node)) > 1
            ):
                if not isinstance(left, Const) and not isinstance(right, Const):
                    raise Inapplicable(f"{line} compares two pointers")
            case Cast(ty.Int() as type, Expr(ty.Pointer())) if type != ty.BOOL:
                raise Inapplicable(f"{line} turns a pointer into a number")
            case Assign(target=target) | Step(target=target) if ty.holds_pointers(target.type):
                if origins.places(target) & origins.memory:
                    raise Inapplicable(f"{line} stores a pointer")
    effects = origins.effects(kernel.body)
    if REACHED in effects.reads | effects.writes:
        raise Inapplicable("it passes on a pointer that is read from memory, and may lead anywhere")
    for capture in kernel.captures:
        held = capture.symbol.type
        data = held.target if isinstance(held, ty.Pointer) else held
        if (
            capture.kind == "pointer"
            and origins.place_of(capture.symbol) not in effects.reads | effects.writes
        ):
            continue
        if capture.kind != "value" and (ty.holds_pointers(data) or not ty.size_of(ty.element_of(data))):
            raise Inapplicable(f"'{spell(capture.host)}' holds pointers, or has no element type")


def has_loops(tree: Stmt | Body) -> bool:
    return contains(tree, (Loop, Partition))
