"""Statements of one function, with the directives among them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from hicupy.diagnostics import Refusal, Span
from hicupy.frontend import directives, loops
from hicupy.frontend.parser import ParseError
from hicupy.frontend.reader import Reader
from hicupy.frontend.sections import Words
from hicupy.frontend.unparsed import addressed_labels, statement_end
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.auto import Automatic
from hicupy.ir.depth import MAX_DEPTH
from hicupy.ir.directives import Atomic, Broken, Region, Shape, Singular
from hicupy.ir.lasting import lasting_shapes
from hicupy.ir.nodes import (
    Block,
    Body,
    Call,
    Case,
    Declare,
    Eval,
    Expr,
    If,
    Jump,
    Label,
    Loop,
    Opaque,
    Return,
    Stmt,
    Switch,
    Target,
    Var,
)
from hicupy.ir.traverse import contains, find

_ENDS = {"kernel_end": "kernel", "singular_end": "singular"}
_HOST_ONLY = {"ASM": "inline assembly", "GOTO": "a computed goto"}


def too_deep(span: Span) -> Refusal:
    message = f"this nests more than {MAX_DEPTH:,} deep"
    return Refusal("limit", span, message, "split it; each 'else if' and each operator counts as a level")


@dataclass
class _Open:
    """A region being read, with the text of the declarations that outlive it."""

    kind: str
    declarations: list[str] = field(default_factory=list)


class Statements:
    def __init__(self, reader: Reader, result: ty.Type, function: range) -> None:
        self.function, self.depth = function, 0
        self.reader, self.parser, self.tokens, self.result = reader, reader.parser, reader.tokens, result
        self.labels: dict[str, Target] = {}
        self.local_labels: dict[str, Target] = {}
        self.exit = self.next = Target("nowhere")
        self.open: list[_Open] = []
        self.unclosed: list[str] = []
        self.selector: ty.Type = ty.INT  # the type in which the innermost `switch` compares

    def block(self, position: int) -> Body:
        """The braced block at `position`, wherever the parser stands."""
        resume, outer, self.open = self.parser.position, self.open, []
        outer_labels = self.local_labels
        self.parser.seek(position + 1)
        while self.parser.take("LABEL"):
            stop = self.tokens.skip(self.parser.position, ("SEMI",))
            names = (token.value for token in self.tokens.items[self.parser.position : stop : 2])
            self.local_labels = self.local_labels | {name: Target(name) for name in names}
            self.parser.seek(stop + 1)
        try:
            with self.reader.within(self.reader.scope.child()):
                return self._sequence()
        finally:
            self.parser.seek(resume)
            self.open, self.local_labels = outer, outer_labels

    def _directive_word(self) -> str:
        if self.parser.kind() != "DIRECTIVE":
            return ""
        return directives.first_word(self.tokens.items[self.parser.position].value)

    def _sequence(self) -> Body:
        body: list[Stmt] = []
        while self.parser.kind() not in ("RBRACE", "END"):
            if any(region.kind == _ENDS.get(self._directive_word()) for region in self.open):
                break
            body += self._item()
        return tuple(body)

    def _item(self) -> list[Stmt]:
        first = self.parser.position
        if self.depth >= MAX_DEPTH:
            raise too_deep(self.tokens.spans[first])
        self.depth += 1
        try:
            if self.parser.kind() == "DIRECTIVE":
                return self._directive()
            if self.parser.kind() == "_STATIC_ASSERT" or self.parser.starts_declaration():
                return self._declaration()
            statement = self._statement()
        except ParseError:
            statement = self._skip(first)
        finally:
            self.depth -= 1
        whole = self.tokens.span(first, self.parser.position)
        return [replace(statement, span=whole)] if statement else []

    def _skip(self, first: int) -> Stmt:
        """Pass over a statement, or a nested function, that only the host compiler knows."""
        items, span = self.tokens.items, self.tokens.spans[first]
        self.parser.seek(first)
        declares, extent = self.parser.starts_declaration(), range(first, statement_end(self.tokens, first))
        self.parser.seek(extent.stop)
        nested = declares and items[extent[-1]].type == "RBRACE"
        what = "a nested function" if nested else _HOST_ONLY.get(items[first].type, "this GNU syntax")
        opaque = self.reader.expressions.opaque(extent, what, span, lasting=nested)
        if declares:
            self.reader.declare_unparsed(extent)
        labels = []
        if items[first].type == "GOTO":
            labels = self._addressed_labels
        elif items[first].type == "ASM" and any(items[n].type == "GOTO" for n in extent):
            after_colon = max((n for n in extent if items[n].type == "COLON"), default=extent.stop)
            labels = [items[n].value for n in range(after_colon, extent.stop) if items[n].type == "ID"]
        unknown = replace(opaque, uses=())
        jumps = tuple(If(unknown, (Jump(self._target(name), span=span),), span=span) for name in labels)
        return If(opaque, jumps) if jumps else Eval(opaque)

    @cached_property
    def _addressed_labels(self) -> list[str]:
        return addressed_labels(self.tokens, self.function)

    def _declaration(self) -> list[Stmt]:
        first = self.parser.position
        nodes = self.parser.declaration()
        effects = self.reader.declare(nodes, range(first, self.parser.position))
        if self.open:
            self.open[0].declarations.append(
                self._for_host(self.tokens.span(first, self.parser.position), effects)
            )
        return effects

    def _for_host(self, span: Span, effects: list[Stmt]) -> str:
        """A declaration's text, without the initialisers that only the device may evaluate."""
        text, done = "", span.start
        for effect in effects:
            if isinstance(effect, Declare) and effect.value and not effect.symbol.generated:
                if contains(effect.value, (Var, Call, Opaque)):
                    type = effect.symbol.type
                    zero = f"{{[{type.length} - 1] = 0}}" if isinstance(type, ty.Array) else "{0}"
                    text += self.tokens.text[done : effect.value.span.start] + zero
                    done = effect.value.span.end
        return text + self.tokens.text[done : span.end]

    def _body(self) -> Body:
        """What an `if` or a loop governs: one statement, with the directives and labels before it."""
        first, outer, self.open = self.parser.position, self.open, []
        body: list[Stmt] = []
        # An `else if` declares nothing, and a scope for each would make long chains slow to read.
        scope = self.reader.scope if self.parser.kind() == "IF" else self.reader.scope.child()
        try:
            with self.reader.within(scope):
                while self._is_prefix():
                    word, span = self._directive_word(), self.tokens.spans[self.parser.position]
                    items = self._item()
                    if word in ("kernel", "singular"):
                        message = f"this '{word}' region is the body of a statement that has no braces"
                        self.reader.report.error("region-ends", span, message, "put braces around the region")
                        return (Broken(span=span),)
                    body += items
                if self.parser.kind() != "RBRACE":
                    body += self._item()
        finally:
            self.open = outer
        if len(body) == 1 and isinstance(body[0], Block | If | Loop):
            return tuple(body)
        return (Block(tuple(body), span=self.tokens.span(first, self.parser.position)._replace(token="")),)

    def _is_prefix(self) -> bool:
        kind = self.parser.kind()
        if kind == "UNROLL":
            return self.parser.kind(1) not in ("FOR", "WHILE", "DO")
        if kind == "DIRECTIVE":
            return self._directive_word() not in ("loop_partition", "atomic")
        return kind in ("CASE", "DEFAULT") or (kind in ("ID", "TYPEID") and self.parser.kind(1) == "COLON")

    @contextmanager
    def _jumping(self, exit: Target, next: Target | None) -> Iterator[None]:
        saved = self.exit, self.next
        self.exit, self.next = exit, next or self.next
        try:
            yield
        finally:
            self.exit, self.next = saved

    def _expression(self, closer: str) -> Expr | None:
        expr = (
            None
            if self.parser.kind() == closer
            else self.reader.expressions.lenient(self.parser.expression())
        )
        self.parser.expect(closer)
        return expr

    def _condition(self) -> Expr:
        self.parser.expect("LPAREN")
        return self._expression("RPAREN") or build.const(1)

    def _label(self) -> Target:
        name = self.tokens.items[self.parser.position].value
        if not (self.parser.take("ID") or self.parser.take("TYPEID")):
            raise ParseError
        return self._target(name)

    def _target(self, name: str) -> Target:
        return self.local_labels.get(name) or self.labels.setdefault(name, Target(name))

    def _statement(self) -> Stmt | None:
        parser, position = self.parser, self.parser.position
        if parser.kind() in ("ID", "TYPEID") and parser.kind(1) == "COLON":
            label = Label(self._label())
            parser.expect("COLON")
            return label
        if parser.kind() == "LBRACE":
            parser.seek(self.tokens.partner[position] + 1)
            return Block(self.block(position))
        if parser.take("UNROLL"):
            is_loop = parser.kind() in ("FOR", "WHILE", "DO")
            return replace(self._loop(), unroll=self.reader.directive_texts[position]) if is_loop else None
        if parser.take("IF"):
            return If(self._condition(), self._body(), self._body() if parser.take("ELSE") else ())
        if parser.kind() in ("FOR", "WHILE", "DO"):
            return self._loop()
        if parser.take("SWITCH"):
            selector, exit = self._condition(), Target("switch_end")
            outer, self.selector = self.selector, ty.promote(selector.type)
            with self._jumping(exit, None):
                body = self._body()
            self.selector = outer
            return Switch(selector, body, exit)
        if parser.kind() in ("CASE", "DEFAULT"):
            return self._case()
        if parser.kind() in ("GOTO", "BREAK", "CONTINUE"):
            return self._jump()
        if parser.take("RETURN"):
            value = self._expression("SEMI")
            return Return(value and build.convert(value, self.result))
        if parser.kind() == "ASM":
            raise ParseError
        expr = self._expression("SEMI")
        return Eval(expr) if expr else None

    def _jump(self) -> Stmt:
        kind = self.parser.kind()
        self.parser.expect(kind)
        target = self._label() if kind == "GOTO" else self.exit if kind == "BREAK" else self.next
        self.parser.expect("SEMI")
        return Jump(target)

    def _case(self) -> Stmt:
        parser, low, high = self.parser, None, None
        if not parser.take("DEFAULT"):
            parser.expect("CASE")
            low = self.reader.expressions.lenient(parser.operand())
            high = self.reader.expressions.lenient(parser.operand()) if parser.take("ELLIPSIS") else low
        parser.expect("COLON")
        return Case(*(bound and build.convert(bound, self.selector) for bound in (low, high)))

    def _loop(self) -> Loop:
        parser, span = self.parser, self.tokens.spans[self.parser.position]
        exit, next = Target("loop_end"), Target("next_iteration")
        outer, self.open = self.open, []
        try:
            with self.reader.within(self.reader.scope.child()):
                if parser.take("DO"):
                    with self._jumping(exit, next):
                        body = self._body()
                    parser.expect("WHILE")
                    loop = Loop((), self._condition(), None, body, exit, next, test_first=False, span=span)
                    parser.expect("SEMI")
                    return loop
                header = ((), self._condition(), None) if parser.take("WHILE") else self._for_header(span)
                with self._jumping(exit, next):
                    return Loop(*header, self._body(), exit, next, span=span)
        finally:
            self.open = outer

    def _for_header(self, span: Span) -> tuple[Body, Expr | None, Expr | None]:
        self.parser.expect("FOR")
        self.parser.expect("LPAREN")
        if self.parser.starts_declaration():
            init = tuple(self._declaration())
        else:
            init = (Eval(start, span=span),) if (start := self._expression("SEMI")) else ()
        return init, self._expression("SEMI"), self._expression("RPAREN")

    def _directive(self) -> list[Stmt]:
        position, word = self.parser.position, self._directive_word()
        words = directives.read_words(self.reader, position)
        self.parser.seek(position + 1)
        try:
            if word == "kernel":
                return self._kernel(words)
            if word == "singular":
                body, _ = self._region(words, _Open(word))
                words.next()
                words.finish()
                return [Singular(body, span=words.place)]
            if word == "loop_partition":
                return [self._partition(words)]
            if word == "atomic":
                return [self._atomic(words)]
            if word not in _ENDS:
                return directives.parse_simple(words)
            if _ENDS[word] in self.unclosed:
                self.unclosed.remove(_ENDS[word])
            else:
                hint = f"both ends of a '{_ENDS[word]}' region stand in one braced block"
                raise Refusal("region-ends", words.place, f"this '{word}' closes nothing", hint)
        except Refusal as refusal:
            self.reader.report.add(refusal.diagnostic)
        return [Broken(span=words.place)]

    def _region(self, words: Words, region: _Open) -> tuple[Body, Span]:
        self.open.append(region)
        body = self._sequence()
        self.open.pop()
        if self._directive_word() != f"{region.kind}_end":
            self.unclosed.append(region.kind)
            message = f"this '{region.kind}' has no '{region.kind}_end' in its block"
            self.reader.report.error("region-ends", words.place, message, "close it within the same braces")
            return (Broken(span=words.place),), words.place
        closing = directives.read_words(self.reader, self.parser.position)
        self.parser.seek(self.parser.position + 1)
        if closing.peek(1):
            self.reader.report.error(
                "unknown-word", closing.place, f"unknown clause '{closing.peek(1)}'", "remove it"
            )
        return body, closing.place

    def _kernel(self, words: Words) -> list[Stmt]:
        shapes, region = tuple(self.reader.scope.shapes.values()), _Open("kernel")
        broken: Body = ()
        try:
            head = directives.parse_kernel(words)
        except Refusal as refusal:
            self.reader.report.add(refusal.diagnostic)
            head, broken = directives.KernelHead("", (), (), False), (Broken(span=words.place),)
        body, closing = self._region(words, region)
        if head.auto:
            return [Automatic(head.name, body, shapes, closing, span=words.place)]
        lasting, known = lasting_shapes(body), self.reader.scope.shapes
        for shape in find(body, Shape):
            if known.maps[0].get(shape.variable.expr) is shape and shape not in lasting:
                del known[shape.variable.expr]
        kept = tuple(region.declarations)
        return [
            Region(
                head.name,
                head.grid,
                head.block,
                head.nowait,
                broken + body,
                shapes,
                closing,
                kept,
                span=words.place,
            )
        ]

    def _atomic(self, words: Words) -> Stmt:
        words.next()
        words.finish()
        if self.parser.kind() in ("RBRACE", "END", "DIRECTIVE") or self._is_prefix():
            message = "'atomic' is not followed by a statement"
            raise Refusal("atomic-form", words.place, message, "put it directly before the update")
        return Atomic(tuple(self._item()), span=words.place)

    def _partition(self, words: Words) -> Stmt:
        is_for = self.parser.kind(int(self.parser.kind() == "UNROLL")) == "FOR"
        first = self.parser.position
        loop = self._statement() if is_for else None
        try:
            head = directives.parse_partition(words)
            if not isinstance(loop, Loop):
                message = "'loop_partition' is not followed by a 'for' loop"
                raise Refusal("loop-form", words.place, message, "put it directly before the loop")
            return loops.partition(head, loop, words.place, self.reader.report)
        except Refusal as refusal:
            self.reader.report.add(refusal.diagnostic)
            return Block((Broken(span=words.place), *filter(None, [loop])), span=self.tokens.spans[first])
