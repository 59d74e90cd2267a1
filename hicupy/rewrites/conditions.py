"""What may follow `when`: tests of what was matched, and C's constant expressions."""

from __future__ import annotations

import difflib

from pycparser import c_ast

from hicupy.diagnostics import Refusal
from hicupy.frontend.parser import Syntax
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Binary, Expr, Var
from hicupy.ir.traverse import symbols
from hicupy.rewrites.effects import Code, Effects
from hicupy.rewrites.filling import Filler
from hicupy.rewrites.matching import Match, bare, number
from hicupy.rewrites.rule import Rule, arguments_of, parts_of
from hicupy.rules.journal import Inapplicable

# In each example, a capital takes statements too.
_TESTS = {
    "pure": "X",
    "constant": "x",
    "variable": "x",
    "integer": "x",
    "floating": "x",
    "mentions": "A, x",
    "changes": "A, X",
    "independent": "i, A, B",
}


def _operands(test: Syntax) -> list[Syntax]:
    """Those of `&&`, `||` and `!`."""
    if isinstance(test, c_ast.BinaryOp) and test.op in ("&&", "||"):
        return [test.left, test.right]
    return [test.expr] if isinstance(test, c_ast.UnaryOp) and test.op == "!" else []


def check_condition(rule: Rule, test: Syntax) -> None:
    span, names = rule.reader.span_of(test), rule.metavariables
    if operands := _operands(test):
        for operand in operands:
            check_condition(rule, operand)
    elif not isinstance(test, c_ast.FuncCall):
        for part, _ in parts_of(test):
            named = names.get(part.name) if isinstance(part, c_ast.ID) else None
            if isinstance(part, c_ast.FuncCall | c_ast.Assignment) or (named and named.is_code):
                hint = "join tests with '&&', '||' and '!', and compute only with constants"
                raise Refusal("rule-condition", span, "this condition cannot be worked out", hint)
    elif (name := test.name.name) not in _TESTS:
        near = difflib.get_close_matches(name, _TESTS, 1)
        hint = f"did you mean '{near[0]}'?" if near else f"use one of: {', '.join(_TESTS)}"
        raise Refusal("rule-condition", span, f"there is no condition '{name}'", hint)
    else:
        given = [names.get(a.name) if isinstance(a, c_ast.ID) else None for a in arguments_of(test)]
        wanted = _TESTS[name].split(", ")
        if len(given) != len(wanted) or not all(
            each and (letter.isupper() or not each.is_code)
            for each, letter in zip(given, wanted, strict=True)
        ):
            hint = f"write '{name}({_TESTS[name]})' with metavariables; only a capital may be statements"
            raise Refusal("rule-condition", span, f"'{name}' cannot take these arguments", hint)


class Conditions:
    def __init__(self, rule: Rule, match: Match, effects: Effects) -> None:
        self.rule, self.match, self.effects = rule, match, effects
        self.detail = ""

    def require(self) -> None:
        """Raises `Inapplicable` for the first that does not hold."""
        for test in self.rule.conditions:
            self.detail = ""
            text = self.rule.reader.spelling(test)
            try:
                holds = self._holds(test)
            except Refusal:
                raise Inapplicable(f"'{text}' has no meaning for the types here") from None
            if not holds:
                raise Inapplicable(f"'{text}' does not hold" + f": {self.detail}" * bool(self.detail))

    def _holds(self, test: Syntax) -> bool:
        if operands := _operands(test):
            found = map(self._holds, operands)
            return all(found) if test.op == "&&" else any(found) if test.op == "||" else not next(found)
        if isinstance(test, c_ast.FuncCall):
            return self._passes(test.name.name, *(self._code(each.name) for each in arguments_of(test)))
        filler = Filler(self.rule, self.match, ())
        value = filler.filled(filler.value(test))
        if isinstance(value, Binary) and value.op in build.COMPARISONS:
            left, right = number(value.left), number(value.right)
            if left is not None and right is not None:
                return bool(build.COMPARISONS[value.op](left, right))  # type: ignore[arg-type]
        if (result := number(value)) is None:
            raise Inapplicable(f"the condition on line {self.rule.reader.span_of(test).line} needs constants")
        return bool(result)

    def _code(self, name: str) -> Code:
        return self.match.code[name] if name in self.match.code else (self.match.values[name],)

    def _passes(self, name: str, first: Code, second: Code = (), third: Code = ()) -> bool:
        if name == "pure":
            return self.effects.is_pure(first)
        if name == "mentions":
            return not symbols(first).keys().isdisjoint(symbols(second))
        if name == "changes":
            return self.effects.changes(first, second)
        assert isinstance(value := first[0], Expr)
        if name == "constant":
            return not symbols(first) and not self.effects.of(first)
        if name in ("integer", "floating"):
            return isinstance(value.type, ty.Int if name == "integer" else ty.Float)
        if not isinstance(variable := bare(value), Var):
            return False
        self.detail = self.effects.conflict(variable.symbol, second, third) if name == "independent" else ""
        return not self.detail
