"""Give a side of a rule its types. The front end reads it with a stand-in for each metavariable."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from hicupy.analysis.origins import declared_in
from hicupy.diagnostics import Refusal, Span
from hicupy.frontend import operators
from hicupy.frontend.constraints import broken_constraint
from hicupy.frontend.parser import Syntax
from hicupy.frontend.statements import Statements
from hicupy.ir import build, library
from hicupy.ir import types as ty
from hicupy.ir.clone import Cloner
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Body,
    Call,
    Cast,
    Choice,
    Const,
    Declare,
    Eval,
    Expr,
    If,
    Loop,
    Node,
    Opaque,
    Step,
    Symbol,
    Var,
)
from hicupy.ir.traverse import Tree, rewrite, targets_in, walk
from hicupy.rewrites.matching import Match
from hicupy.rewrites.rule import Rule, Side, Written

_TYPE_HINT = "correct the replacement, or narrow the rule with a type or a condition"


def described(type: ty.Type) -> str:
    match type:
        case ty.Int(name=name) | ty.Float(name=name) | ty.Foreign(name=name):
            return name
        case ty.Pointer(target) | ty.Array(target):
            return described(target) + (" *" if isinstance(type, ty.Pointer) else " []")
        case ty.Record():
            return f"{'union' if type.union else 'struct'} {type.tag}".strip()
        case ty.Complex(part):
            return f"{part.name} _Complex"
    return "void" if type == ty.VOID else "function"


def library_functions(names: Iterable[str]) -> list[Symbol]:
    """In a rule these names always mean the library's, even if the program has its own."""
    known = library.SIGNATURES
    return [Symbol(name, known[name], "external", system=True) for name in names if name in known]


class Filler:
    def __init__(self, rule: Rule, match: Match, functions: Iterable[Symbol]) -> None:
        self.rule, self.match, self.reader = rule, match, rule.reader
        self.scope = rule.reader.file_scope.child()
        self.scope.names.update({function.name: function for function in functions})
        self.stand_ins: dict[Symbol, str] = {}
        self._used: set[str] = set()
        for name in rule.metavariables:
            value = match.values.get(name)
            symbol = Symbol(name, value.type if value else ty.INT)
            symbol.const = value is not None and "const" in build.qualifiers_of(value)
            self.stand_ins[symbol] = name
            self.scope.names[name] = value if isinstance(value, Const) else symbol

    def value(self, syntax: Syntax) -> Expr:
        with self.reader.within(self.scope):
            return self.reader.expressions.value(syntax)

    def typed(self, side: Side) -> Expr | Body:
        """Still with the stand-ins, and with the places of the rule's file."""
        with _as_type_error(self.rule), self.reader.within(self.scope):
            if isinstance(side.tree, Written):
                tree: Expr | Body = self.reader.expressions.value(side.tree.syntax)
            else:
                tree = Statements(self.reader, ty.VOID, range(0)).block(side.brace)
        values = {s: self.match.values[n] for s, n in self.stand_ins.items() if n in self.match.values}
        for node in walk(tree):
            if problem := _type_problem(node, values):
                raise ill_typed(self.rule, node.span if node.span.file else side.span, problem)
        return tree

    def filled(self, tree: Tree, place: Span | None = None) -> Tree:
        """With what was matched for each stand-in. The rule's own nodes come to stand at `place`."""

        def fill(node: Node) -> Node | Body:
            match node:
                case Var(symbol=symbol) if (name := self.stand_ins.get(symbol, "")) in self.match.values:
                    return self._copy(name, self.match.values[name])
                case Eval(Var(symbol=symbol)) if (name := self.stand_ins.get(symbol, "")) in self.match.code:
                    return self._copy(name, self.match.code[name])
                case Call():
                    node = replace(node, spellings=())
                case Declare(symbol) if place:
                    symbol.span = place
            return replace(node, span=place) if place else node

        return rewrite(tree, fill)

    def _copy(self, name: str, code: Tree) -> Tree:
        """The first use takes the program's own nodes. Each later one gets new nodes and variables."""
        if name not in self._used:
            self._used.add(name)
            return code
        return rewrite(code, Cloner(declared_in(walk(code)), targets_in(code), {}).clone)


def ill_typed(rule: Rule, span: Span, problem: str) -> Refusal:
    return Refusal("rule-type", span, f"rule '{rule.name}' is ill-typed: {problem}", _TYPE_HINT)


@contextmanager
def _as_type_error(rule: Rule) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        found = refusal.diagnostic
        problem = f"it has {found.message}" if found.code == "unsupported" else found.message
        raise ill_typed(rule, found.span, problem) from None


def _converts(given: ty.Type, wanted: ty.Type) -> bool:
    if isinstance(given, ty.Pointer) and isinstance(wanted, ty.Pointer):
        return ty.VOID_POINTER in (given, wanted) or ty.unsized(given) == ty.unsized(wanted)
    if isinstance(given, ty.Pointer) and wanted == ty.BOOL:
        return True
    return wanted in (given, ty.VOID) or (ty.is_arithmetic(given) and ty.is_arithmetic(wanted))


def _type_problem(node: Node, values: Mapping[Symbol, Expr]) -> str:
    """What the front end takes on trust, since the host compiler has checked a program before it."""
    match node:
        case Opaque(reason=reason):
            return f"it has {reason}"
        case Cast(type, operand, True) if not _converts(operand.type, type):
            return f"it uses '{described(operand.type)}' where '{described(type)}' is needed"
        case If(condition=test) | Loop(condition=Expr() as test) | Choice(condition=test) | Step(target=test):
            if not (ty.is_arithmetic(test.type) or isinstance(test.type, ty.Pointer)):
                return f"it uses '{described(test.type)}' where a number is needed"
        case Assign(ty.Array()):
            return "it assigns to an array"
        case Declare(symbol) if not ty.size_of(symbol.type) or isinstance(symbol.type, ty.Foreign):
            return f"device code cannot declare '{symbol.name}' with this type"
        case Assign(_, target, value, op) if op and not _operates(op, target, value):
            return f"it has '{op}=' on '{described(target.type)}' and '{described(value.type)}'"
    # The stand-in of a value such as `a + b` looks like a variable.
    match node:
        case Assign(target=Var(symbol=symbol)) | Step(target=Var(symbol=symbol)) if symbol in values:
            node = Step(symbol.type, values[symbol], "++", True)
        case AddressOf(type, Var(symbol=symbol)) if symbol in values:
            node = AddressOf(type, values[symbol])
    problem = broken_constraint(node)
    return problem and f"it {problem}"


def _operates(op: str, target: Expr, value: Expr) -> bool:
    if not all(ty.is_arithmetic(side.type) or isinstance(side.type, ty.Pointer) for side in (target, value)):
        return False
    try:
        return _converts(operators.binary(op, target, value).type, target.type)
    except Refusal:
        return False


def check_result(rule: Rule, given: Expr, wanted: ty.Type) -> None:
    """A replacement is converted to the type of what it replaces, as long as no fraction is lost."""
    truncates = isinstance(wanted, ty.Int) and isinstance(given.type, ty.Float | ty.Complex)
    is_null = isinstance(wanted, ty.Pointer) and build.constant(given) == 0
    if truncates or not (is_null or _converts(given.type, wanted)):
        problem = (
            f"it replaces a value of type '{described(wanted)}' by one of type '{described(given.type)}'"
        )
        raise ill_typed(rule, rule.replacement.span, problem)


def check_without_program(rule: Rule) -> None:
    """A rule that states all its types, and calls only the library, needs no match to be checked."""
    calls = rule.pattern.calls | rule.replacement.calls
    named = [each for each in rule.metavariables.values() if not each.is_code]
    values: dict[str, Expr] = {m.name: build.var(Symbol(m.name, m.type)) for m in named if m.type}
    if len(values) == len(named) and calls.keys() <= library.SIGNATURES.keys():
        filler = Filler(rule, Match(values), library_functions(calls))
        pattern, replacement = filler.typed(rule.pattern), filler.typed(rule.replacement)
        if isinstance(pattern, Expr) and isinstance(replacement, Expr):
            check_result(rule, replacement, pattern.type)
