"""Read a file of rules with the front end's own parser, and find the mistakes that need no program."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from functools import cache

from pycparser import c_ast

from hicupy.diagnostics import ProgramError, Refusal, Report, Span
from hicupy.frontend.declarators import adjusted
from hicupy.frontend.expressions import UNKNOWN, Expressions
from hicupy.frontend.lexer import Tokens
from hicupy.frontend.parser import ParseError, Syntax
from hicupy.frontend.reader import Reader
from hicupy.frontend.statements import Statements
from hicupy.frontend.unparsed import statement_end
from hicupy.ir import types as ty
from hicupy.ir.decisions import RULES
from hicupy.ir.depth import deep
from hicupy.ir.nodes import Body, Const, Declare, Eval, Expr, Label, Opaque, Symbol
from hicupy.ir.program import Unit
from hicupy.ir.traverse import find, walk
from hicupy.rewrites.conditions import check_condition
from hicupy.rewrites.filling import check_without_program
from hicupy.rewrites.rule import Metavariable, Rule, Side, Use, Written, expressions_in, parts_of, syntax_of
from hicupy.steering import RuleFile

_FORM = "write 'rule NAME(METAVARIABLES) when CONDITIONS { PATTERN } => { REPLACEMENT }'"
_KINDS = "give each a C type, or 'expr', 'stmt' or 'stmts', as in '(double x, expr e, stmt A)'"
_LEFT_OUT = """GOTO BREAK CONTINUE RETURN SWITCH CASE DEFAULT ASM STATIC EXTERN TYPEDEF STRUCT UNION ENUM
    LABEL _GENERIC _STATIC_ASSERT STRAY""".split()
_EXPRESSIONS = (
    c_ast.ID, c_ast.Constant, c_ast.BinaryOp, c_ast.UnaryOp, c_ast.Assignment, c_ast.ArrayRef,
    c_ast.StructRef, c_ast.FuncCall, c_ast.Cast, c_ast.TernaryOp, c_ast.ExprList,
)  # fmt: skip
_MOST_TOKENS = 2000


@cache
@deep
def rules_in(files: tuple[RuleFile, ...]) -> tuple[Rule, ...]:
    """Raises all the errors of the files together."""
    report, rules = Report(), dict[str, Rule]()
    for file in files:
        try:
            found = _File(file, report).rules()
        except Refusal as refusal:
            report.add(refusal.diagnostic)
            continue
        for rule in found:
            if (first := rules.setdefault(rule.name, rule)) is not rule:
                message = f"there is already a rule named '{rule.name}', at {first.place}"
                report.error("rule-name", rule.span, message, "give this one another name")
    if report.error_count:
        raise ProgramError("\n".join(diagnostic.render() for diagnostic in report.diagnostics))
    return tuple(rules.values())


class _Untyped(Expressions):
    """Checks the names and forms in each expression, and leaves it as it is written."""

    def __init__(self, reader: Reader, problems: list[Refusal]) -> None:
        super().__init__(reader)
        self.problems = problems

    def lower(self, node: Syntax) -> Expr:
        span = self.reader.span_of(node)
        for part, _ in parts_of(node):
            is_call = isinstance(part, c_ast.FuncCall)
            if not isinstance(part, _EXPRESSIONS) or (is_call and not isinstance(part.name, c_ast.ID)):
                place = self.reader.span_of(part) if part else span
                hint = "a rule holds C's operators, casts, constants, and calls of functions by name"
                self.problems.append(Refusal("rule-syntax", place, "this is not understood", hint))
                break
            if isinstance(part, c_ast.ID) and not self._is_known(part.name):
                self.problems.append(self._unknown(part))
        return Written(UNKNOWN, node, span=span)

    def _is_known(self, name: str) -> bool:
        meaning = self.reader.scope.names.get(name)
        return isinstance(meaning, Const) or (isinstance(meaning, Symbol) and not meaning.is_global)

    def _unknown(self, name: Syntax) -> Refusal:
        own = [known for names in self.reader.scope.names.maps[:-1] for known in names]
        near = difflib.get_close_matches(name.name, own, 1)
        hint = f"did you mean '{near[0]}'?" if near else f"list it after the rule's name: 'expr {name.name}'"
        message = f"'{name.name}' is not a metavariable of this rule"
        return Refusal("rule-unbound", self.reader.span_of(name), message, hint)


class _File:
    def __init__(self, file: RuleFile, report: Report) -> None:
        self.tokens, self.report, self.path = Tokens(file.text), report, file.path
        self.reader = Reader(self.tokens, Unit(""), {}, report)
        self.parser = self.reader.parser
        hints = (n for n, token in enumerate(self.tokens.items) if token.type == "UNROLL")
        self.reader.directive_texts = {n: self.tokens.items[n].value for n in hints}

    def rules(self) -> list[Rule]:
        found, errors = [], self.report.error_count
        while (first := self.parser.position) < self.tokens.end:
            try:
                if self._starts_rule(first):
                    found.append(self._rule())
                else:
                    self._declaration()
            except Refusal as refusal:
                self.report.add(refusal.diagnostic)
                later = range(first + 1, self.tokens.end)
                self.parser.seek(next(filter(self._starts_rule, later), self.tokens.end))
        if not found and self.report.error_count == errors:
            self.report.error("rule-syntax", Span(self.path, 1, 1), "this file holds no rule", _FORM)
        return found

    def _starts_rule(self, position: int) -> bool:
        return self.tokens.items[position].value == "rule" and not self.tokens.system[position]

    def _expected(self, what: str, hint: str = _FORM) -> Refusal:
        span = self.tokens.spans[min(self.parser.position, self.tokens.end)]
        return Refusal("rule-syntax", span, f"expected {what}", hint)

    def _declaration(self) -> None:
        """Headers bring the names of types and constants."""
        parser, first = self.parser, self.parser.position
        is_system = self.tokens.system[first]
        try:
            if not is_system and not parser.starts_declaration():
                raise ParseError
            nodes = parser.external_declaration()
        except ParseError:
            parser.seek(first)
            if not is_system:
                raise self._expected("a rule") from None
            parser.seek(max(first + 1, statement_end(self.tokens, first)))
            return
        if not is_system and any(isinstance(node, c_ast.FuncDef) for node in nodes):
            message, hint = (
                "a rule file cannot define a function",
                "define it in the program; rules can call it",
            )
            raise Refusal("rule-syntax", self.tokens.spans[first], message, hint)
        self.reader.declare(nodes, range(first, parser.position))

    def _bracketed(self, kind: str, what: str) -> range:
        """The tokens inside the brackets that open here."""
        first = self.parser.position
        if self.parser.kind() != kind:
            raise self._expected(what)
        last, opener = self.tokens.partner.get(first), self.tokens.spans[first]
        if last is None or self.tokens.items[last].type != "R" + kind[1:]:
            raise Refusal("rule-syntax", opener, f"this '{opener.token}' is not closed", "check the brackets")
        if last - first > _MOST_TOKENS:
            raise Refusal("limit", opener, f"this has more than {_MOST_TOKENS} tokens", "split the rule")
        self.parser.seek(last + 1)
        return range(first + 1, last)

    def _listed(self, extent: range) -> Iterable[range]:
        first = extent.start
        while extent and first <= extent.stop:
            stop = min(self.tokens.skip(first, ("COMMA",)), extent.stop)
            yield range(first, stop)
            first = stop + 1

    def _rule(self) -> Rule:
        """rule NAME(METAVARIABLE, ...) [when CONDITION, ...] { PATTERN } => { REPLACEMENT }"""
        parser, tokens, first = self.parser, self.tokens, self.parser.position
        parser.seek(first + 1)
        if not parser.take("ID"):
            raise self._expected("the rule's name")
        span = tokens.spans[first + 1]
        if span.token in (*RULES, "all"):
            raise Refusal("rule-name", span, f"the name '{span.token}' is taken", "give this rule another")
        listed, conditions = self._bracketed("LPAREN", "'(' after the rule's name"), range(0)
        if tokens.items[parser.position].value == "when":
            conditions = range(parser.position + 1, tokens.skip(parser.position, ("LBRACE",)))
            parser.seek(conditions.stop)
            if not conditions:
                raise self._expected("a condition after 'when'")
        before = self._bracketed("LBRACE", "the pattern, in braces")
        if not (parser.take("EQUALS") and parser.take("GT")):
            raise self._expected("'=>' after the pattern")
        after = self._bracketed("LBRACE", "the replacement, in braces")
        parser.take("SEMI")
        stop, names = parser.position, dict[str, Metavariable]()
        for each in map(self._metavariable, self._listed(listed)):
            if names.setdefault(each.name, each) is not each:
                raise Refusal(
                    "rule-syntax", each.span, f"'{each.name}' is listed twice", "rename one of them"
                )
        pattern = self._side(before, names)
        names |= self._locals(pattern, names)
        replacement = self._side(after, names)
        self._locals(replacement, names)
        tests = tuple(self._condition(extent, names) for extent in self._listed(conditions))
        summary = " => ".join(tokens.spelling(side.start, side.stop) for side in (before, after))
        text = " ".join(token.value for token in tokens.items[first:stop])
        rule = Rule(span.token, span, names, tests, pattern, replacement, text, summary, self.reader)
        _check_sides(rule)
        for test in tests:
            check_condition(rule, test)
        check_without_program(rule)
        parser.seek(stop)
        return rule

    def _metavariable(self, extent: range) -> Metavariable:
        """expr NAME | stmt NAME | stmts NAME | a C parameter"""
        words, span = self.tokens.items[extent.start : extent.stop], self.tokens.spans[extent.start]
        if len(words) == 2 and words[0].value in ("expr", "stmt", "stmts") and words[1].type == "ID":
            return Metavariable(words[1].value, words[0].value, None, self.tokens.spans[extent[1]])
        text = self.tokens.spelling(extent.start, extent.stop)
        self.parser.seek((appended := self.tokens.append(text + ";", span)).start)
        try:
            nodes = self.parser.declaration() if self.parser.starts_declaration() else []
        except ParseError:
            nodes = []
        node = nodes[0] if nodes and self.parser.position == appended.stop else None
        if isinstance(node, c_ast.Decl) and node.name and not node.init:
            type = adjusted(self.reader.declarators.type_of(node), self.reader.declarators.qualifiers(node))
            if ty.is_arithmetic(type) or ty.is_data_pointer(type):
                return Metavariable(node.name, "expr", type, span._replace(token=node.name))
        raise Refusal("rule-syntax", span, f"'{text}' does not declare a metavariable", _KINDS)

    def _untyped(self, extent: range, names: dict[str, Metavariable], is_code: bool) -> Written | Body:
        reader, problems = self.reader, list[Refusal]()
        for token, span in ((self.tokens.items[n], self.tokens.spans[n]) for n in extent):
            if token.type == "DIRECTIVE":
                hint = "remove it; a 'for' also matches a partitioned loop, which then stays partitioned"
                raise Refusal("rule-syntax", span, "a rule cannot hold a directive", hint)
            if token.type in _LEFT_OUT:
                hint = "a rule holds expressions, declarations, 'if' and loops"
                raise Refusal("rule-syntax", span, f"a rule cannot hold '{token.value}'", hint)
        scope = reader.file_scope.child()
        scope.names.update({name: Symbol(name, UNKNOWN) for name in names})
        typed, reader.expressions = reader.expressions, _Untyped(reader, problems)
        try:
            with reader.within(scope):
                if is_code:
                    tree: Expr | Body = Statements(reader, ty.VOID, extent).block(extent.start - 1)
                else:
                    tree = reader.expressions.lower(self.parser.exactly(extent.start, extent.stop))
        except ParseError:
            hint = "write one C expression, or statements that each end in ';'"
            raise Refusal("rule-syntax", self.tokens.spans[extent.start], "this is not C", hint) from None
        finally:
            reader.expressions = typed
        if broken := next((node for node in walk(tree) if isinstance(node, Opaque | Label)), None):
            hint = "check its ';' and its brackets; a rule holds expressions, declarations, 'if' and loops"
            raise Refusal("rule-syntax", broken.span, "this statement is not understood", hint)
        if problems:
            raise problems[0]
        assert isinstance(tree, Written | tuple)
        return tree

    def _side(self, extent: range, names: dict[str, Metavariable]) -> Side:
        is_code = not extent or self.tokens.items[extent[-1]].type in ("SEMI", "RBRACE")
        tree, span_of = self._untyped(extent, names, is_code), self.reader.span_of
        parts = [
            part for root in (tree if isinstance(tree, tuple) else [tree]) for part in expressions_in(root)
        ]
        uses = tuple(Use(p.name, span_of(p), often) for p, often in parts if isinstance(p, c_ast.ID))
        calls = {p.name.name: span_of(p) for p, _ in parts if isinstance(p, c_ast.FuncCall)}
        for name in calls.keys() & names.keys():
            message = f"the metavariable '{name}' cannot stand for a function"
            raise Refusal("rule-syntax", calls[name], message, "write the function's own name")
        return Side(tree, extent.start - 1, self.tokens.spans[extent.start], uses, calls)

    def _locals(self, side: Side, names: dict[str, Metavariable]) -> dict[str, Metavariable]:
        found = {}
        for symbol in (node.symbol for node in find(side.tree, Declare)):
            if symbol.name in names and names[symbol.name].kind != "local":
                message = f"this declaration would capture the metavariable '{symbol.name}'"
                hint = "give the variable another name, or leave its type out here"
                raise Refusal("rule-capture", symbol.span, message, hint)
            type = None if isinstance(symbol.type, ty.Foreign) else symbol.type
            found[symbol.name] = Metavariable(symbol.name, "local", type, symbol.span)
        return found

    def _condition(self, extent: range, names: dict[str, Metavariable]) -> Syntax:
        tree = self._untyped(extent, names, is_code=False)
        assert isinstance(tree, Written)
        return tree.syntax


def _check_sides(rule: Rule) -> None:
    pattern, replacement = rule.pattern, rule.replacement
    bound = {use.name for use in pattern.uses}
    for each in rule.metavariables.values():
        if each.kind != "local" and each.name not in bound:
            message = f"the pattern does not use '{each.name}', so nothing gives it a value"
            raise Refusal("rule-unbound", each.span, message, "use it in the pattern, or remove it")
    for side in (pattern, replacement):
        alone = {node.expr.span for node in find(side.tree, Eval) if rule.code_named(node)}
        for use in side.uses:
            if (named := rule.metavariables.get(use.name)) and named.is_code and use.span not in alone:
                message = f"'{use.name}' stands for statements, and is used as a value"
                raise Refusal("rule-type", use.span, message, f"write '{use.name};', or make it an 'expr'")
    if isinstance(pattern.tree, Written) != isinstance(replacement.tree, Written):
        message = "one side of this rule is an expression, and the other is statements"
        raise Refusal("rule-type", replacement.span, message, "end both sides with ';', or neither")
    if isinstance(pattern.tree, Written):
        is_open = isinstance(pattern.tree.syntax, c_ast.ID)
    else:
        ends = [rule.code_named(end) for end in pattern.tree[:1] + pattern.tree[-1:]]
        is_open = not ends or any(end and end.kind == "stmts" for end in ends)
    if is_open:
        hint = "a pattern is more than a metavariable, and neither starts nor ends with 'stmts'"
        raise Refusal("rule-syntax", pattern.span, "this pattern would match everywhere", hint)
    match replacement.tree:
        case (Eval(value),) if isinstance(syntax_of(value), c_ast.BinaryOp):
            hint = "to rewrite an expression, leave the ';' out of both sides"
            raise Refusal("rule-type", replacement.span, "this statement does nothing with its value", hint)
