"""Find the functions that a kernel reaches, and refuse what the device cannot run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from hicupy.analysis.calls import function_address, reachable
from hicupy.diagnostics import Diagnostic, Refusal, Span
from hicupy.ir import build, library
from hicupy.ir import types as ty
from hicupy.ir.directives import KERNEL_SIDE, Broken, Region, Transfer
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Body,
    Call,
    Declare,
    Expr,
    IndirectCall,
    Node,
    Opaque,
    Symbol,
    Var,
)
from hicupy.ir.program import Function
from hicupy.ir.traverse import contains, rewrite, symbols, walk
from hicupy.passes.context import Context
from hicupy.passes.dispatch import accepts, dispatcher, forwarder
from hicupy.passes.library_calls import library_call

_MOVE_IT = "do this on the host, outside the kernel"


def gather_callees(kernel: Kernel, context: Context) -> Kernel:
    gatherer = _Gatherer(context)
    body, problems = gatherer.prepare(kernel.body)
    functions = reachable(body, gatherer.lookup)
    problems += [problem for function in functions for problem in gatherer.problems[function.symbol]]
    for problem in problems:
        context.report.add(problem)
    if any(problem.code != "no-device-version" for problem in problems):
        body = (Broken(span=kernel.span),)
    paths = {symbol: build.address(build.var(function)) for function, symbol in gatherer.addresses.items()}
    return replace(kernel, body=body, functions=tuple(functions), paths=paths)


class _Gatherer:
    def __init__(self, context: Context) -> None:
        self.context, self.program = context, context.program
        self.functions: dict[Symbol, Function | None] = {}
        self.problems: dict[Symbol, list[Diagnostic]] = {}
        # A function pointer is the function's host address, which the launch passes in.
        self.addresses: dict[Symbol, Symbol] = {}
        self.dispatchers: dict[ty.Signature, Symbol] = {}

    def lookup(self, symbol: Symbol) -> Function | None:
        if symbol not in self.functions:
            self.functions[symbol] = None
            if function := self.program.function(symbol):
                self._add(function)
        return self.functions[symbol]

    def _add(self, function: Function) -> None:
        self.problems[function.symbol] = []  # a recursive call may ask before they are known
        body, self.problems[function.symbol] = self.prepare(function.body)
        self.functions[function.symbol] = replace(function, body=body)

    def prepare(self, body: Body) -> tuple[Body, list[Diagnostic]]:
        problems: list[Diagnostic] = []

        def resolve(node: Node) -> Node:
            try:
                return self._resolve(node)
            except Refusal as refusal:
                problems.append(refusal.diagnostic)
                assert isinstance(node, Expr)
                return build.cast(build.const(0), node.type)

        body = rewrite(rewrite(body, _localise_addresses), resolve)
        lines = {problem.span[:2] for problem in problems}
        for problem in _unsupported(body):
            if problem.span[:2] not in lines:
                lines.add(problem.span[:2])
                problems.append(problem)
        return body, problems

    def _resolve(self, node: Node) -> Node:
        if function := function_address(node):
            pointer = ty.Pointer(function.type)
            symbol = self.addresses.setdefault(function, Symbol(f"{function.name}_address", pointer))
            assert isinstance(node, Expr)
            return Var(node.type, symbol, span=node.span)
        if isinstance(node, Call):
            return self._call(node)
        if isinstance(node, IndirectCall):
            signature = ty.Signature(node.type, tuple(argument.type for argument in node.arguments))
            return Call(
                node.type,
                self._dispatcher(signature, node.span),
                (node.pointer, *node.arguments),
                span=node.span,
            )
        return node

    def _call(self, call: Call) -> Expr:
        callee, name = call.callee, call.callee.name
        if name in library.SIGNATURES and not any(callee in unit.functions for unit in self.program.units):
            return library_call(call)
        if not self.program.function(callee) and not callee.system and callee.storage == "external":
            self.program.search(name)
        function = self.program.function(callee)
        if function is None or (callee.system and callee.storage == "external"):
            hint = _MOVE_IT if callee.system else "define it in a C file that hicupy compiles"
            raise Refusal("no-device-version", call.span, f"'{name}' has no device version", hint)
        assert isinstance(signature := callee.type, ty.Signature)
        if signature.variadic or len(function.parameters) != len(call.arguments):
            problem = (
                "takes a variable number of" if signature.variadic else f"takes {len(function.parameters)}"
            )
            raise Refusal(
                "no-device-version",
                call.span,
                f"'{name}' {problem} arguments",
                "a kernel passes exactly those that a function names",
            )
        arguments = map(build.convert, call.arguments, [ty.unsized(p.type) for p in function.parameters])
        return build.convert(Call(signature.result, callee, tuple(arguments), span=call.span), call.type)

    def _dispatcher(self, signature: ty.Signature, span: Span) -> Symbol:
        if signature not in self.dispatchers:
            self.program.search("")
            self.dispatchers[signature] = symbol = Symbol("call_through", signature)
            targets = [
                f
                for f in self.context.host.callbacks
                if accepts(f, signature, self.program) and self._runs(f, signature, span)
            ]
            self._add(dispatcher(symbol, signature, targets, span))
        return self.dispatchers[signature]

    def _runs(self, target: Symbol, signature: ty.Signature, span: Span) -> bool:
        """A function that the device cannot run is no target; calling it stops the kernel."""
        body, problems = self.prepare(forwarder(target, signature, span))
        functions = reachable(body, self.lookup)
        bodies = [statement for function in functions for statement in function.body]
        return not (
            problems
            or any(self.problems[f.symbol] for f in functions)
            or contains(bodies, (Region, Transfer, *KERNEL_SIDE))
        )


def _localise_addresses(node: Node) -> Node:
    """A static local that holds addresses cannot be set up before the launch, so each thread makes its own."""
    if isinstance(node, Declare) and node.symbol.storage == "static" and symbols(node.symbol.value):
        return replace(node, value=node.symbol.value)
    return node


def _unsupported(body: Body) -> Iterator[Diagnostic]:
    for node in walk(body, skip=lambda node: isinstance(node, Region | Transfer)):
        problem = None
        if isinstance(node, Declare):
            if ty.is_variable_array(node.symbol.type):
                message = f"'{node.symbol.name}' is a variable-length array, which device code cannot declare"
                yield Diagnostic(
                    "unsupported", node.span, message, "give it a constant size that is large enough"
                )
            opaque = next((n for n in walk(node.symbol.value) if isinstance(n, Opaque)), None)
            problem = opaque.reason if opaque else _flaw(node.symbol.type)
        elif isinstance(node, Opaque):
            problem = node.reason
        elif isinstance(node, Expr) and _flaw(node.type) and not contains(node, Opaque):
            problem = _flaw(node.type)
        if problem:
            yield Diagnostic("unsupported", node.span, f"device code cannot hold {problem}", _MOVE_IT)


def _flaw(type: ty.Type) -> str | None:
    type = ty.element_of(type)
    if isinstance(type, ty.Foreign):
        return f"'{type.name}'" if type.size else type.name
    if isinstance(type, ty.Record) and type.fields is not None and (type.flaw or not type.size):
        return f"'{type.tag}', since {type.flaw or 'it is empty'}"
    return None
