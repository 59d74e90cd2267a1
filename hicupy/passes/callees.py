"""Find the functions that a kernel reaches, and settle what each of its calls leads to."""

from __future__ import annotations

import re
from dataclasses import replace

from hicupy.analysis.calls import function_address, reachable
from hicupy.diagnostics import Diagnostic, Refusal, Span
from hicupy.ir import build, library
from hicupy.ir import types as ty
from hicupy.ir.auto import Automatic
from hicupy.ir.decisions import Decision
from hicupy.ir.directives import KERNEL_SIDE, Broken, Region, Transfer, Wait
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Body,
    Call,
    Expr,
    IndirectCall,
    Node,
    Symbol,
    Var,
)
from hicupy.ir.program import Function
from hicupy.ir.traverse import contains, rewrite, rewrite_statements
from hicupy.passes.context import Context
from hicupy.passes.dispatch import accepts, dispatcher, forwarder
from hicupy.passes.host_only import MOVE_IT, unsupported
from hicupy.passes.library_calls import library_call, used_prints
from hicupy.passes.static_data import StringTables, localise_static

# What the C library's macros expand to, in the user's words.
_BEHIND_MACROS = {
    "__ctype_b_loc": "'isalpha' and its like have",
    "__ctype_tolower_loc": "'tolower' has",
    "__ctype_toupper_loc": "'toupper' has",
    "__errno_location": "'errno' has",
}


def gather_callees(kernel: Kernel, context: Context, promised: bool = True) -> Kernel:
    """Unless the user has `promised` otherwise, a pointer may lead to any function of its type."""
    gatherer = _Gatherer(kernel, context)
    body, problems = gatherer.prepare(gatherer.with_user_rules(kernel.body, None))
    functions = reachable(body, gatherer.lookup)
    problems += [problem for function in functions for problem in gatherer.problems[function.symbol]]
    for problem in problems + gatherer.left_out * (not promised):
        context.report.add(problem)
    if any(problem.code != "no-device-version" for problem in problems):
        body = (Broken(span=kernel.span),)
    paths = {symbol: build.address(build.var(function)) for function, symbol in gatherer.addresses.items()}
    owners = (None, *(function.symbol for function in functions))
    decisions = tuple(decision for owner in owners for decision in gatherer.decisions.get(owner, ()))
    return replace(kernel, body=body, functions=tuple(functions), paths=paths, decisions=decisions)


class _Gatherer:
    def __init__(self, kernel: Kernel, context: Context) -> None:
        self.kernel, self.context, self.program = kernel, context, context.program
        self.decisions: dict[Symbol | None, list[Decision]] = {}
        self.functions: dict[Symbol, Function | None] = {}
        self.problems: dict[Symbol, list[Diagnostic]] = {}
        # A function pointer is the function's host address, which the launch passes in.
        self.addresses: dict[Symbol, Symbol] = {}
        self.tables = StringTables(context)
        self.dispatchers: dict[ty.Signature, Symbol] = {}
        self.left_out: list[Diagnostic] = []

    def with_user_rules(self, body: Body, within: Symbol | None) -> Body:
        """They come before calls are settled, since they may add and remove some."""
        if self.kernel.unit.settings.rule_files:
            from hicupy.rewrites.engine import rewritten  # most programs do without it

            body, self.decisions[within] = rewritten(body, within, self.kernel, self.context)
        return body

    def lookup(self, symbol: Symbol) -> Function | None:
        if symbol not in self.functions:
            self.functions[symbol] = None
            if function := self.program.function(symbol):
                self._add(replace(function, body=self.with_user_rules(function.body, symbol)))
        return self.functions[symbol]

    def _add(self, function: Function) -> None:
        self.problems[function.symbol] = []  # a recursive call may ask before they are known
        body, self.problems[function.symbol] = self.prepare(function.body)
        self.functions[function.symbol] = replace(function, body=body)

    def prepare(self, body: Body) -> tuple[Body, list[Diagnostic]]:
        problems = [
            Diagnostic(
                "no-device-version",
                call.span,
                f"the result of '{call.callee.name}' is used",
                "a kernel cannot tell how much it has printed; ignore the result",
            )
            for call in used_prints(body)
            if self._is_library(call.callee)
        ]

        def resolve(node: Node) -> Node:
            try:
                return self._resolve(node)
            except Refusal as refusal:
                problems.append(refusal.diagnostic)
                assert isinstance(node, Expr)
                return build.cast(build.const(0), node.type)

        body = rewrite(rewrite_statements(body, localise_static), resolve)
        lines = {problem.span[:2] for problem in problems}
        for problem in unsupported(body):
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
        if isinstance(node, Var) and (table := self.tables.reader_of(node.symbol)):
            self.functions[table.symbol], self.problems[table.symbol] = table, []
            return build.deref(Call(ty.Pointer(node.type), table.symbol, (), span=node.span))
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

    def _is_library(self, callee: Symbol) -> bool:
        """The program may have its own `round` or `y0`, in this file or another."""
        if callee.name not in library.SIGNATURES:
            return False
        assert isinstance(declared := callee.type, ty.Signature)
        if not callee.system and declared.parameters is not None and not self.program.function(callee):
            if self.program.complete or declared != library.SIGNATURES[callee.name]:
                self.program.search(callee.name)
        return not self.program.function(callee)

    def _call(self, call: Call) -> Expr:
        callee, name = call.callee, call.callee.name
        if self._is_library(callee):
            return library_call(call)
        if (
            not self.program.function(callee)
            and not callee.system
            and callee.storage == "external"
            and not name.startswith("__builtin_")
        ):
            self.program.search(name)
        function = self.program.function(callee)
        if function is None or (callee.system and callee.storage == "external"):
            ours = callee.system or name.startswith("__")
            hint = MOVE_IT if ours else "define it in a C file that hicupy compiles"
            written = re.sub(r"^_+(?:isoc\d+_)?|_chk$", "", name) if callee.system else name
            message = _BEHIND_MACROS.get(name, f"'{written}' has") + " no device version"
            raise Refusal("no-device-version", call.span, message, hint)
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
            possible = [f for f in self.context.host.callbacks if accepts(f, signature, self.program)]
            targets = [f for f in possible if self._runs(f, signature, span)]
            for name in (f.name for f in possible if f not in targets):
                message = f"a pointer may lead to '{name}', which the device cannot run"
                self.left_out.append(Diagnostic("no-device-version", span, message, MOVE_IT))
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
            or contains(bodies, (Region, Automatic, Transfer, Wait, *KERNEL_SIDE))
        )
