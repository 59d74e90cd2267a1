"""pycparser, driven one declaration or expression at a time.

Statements are parsed by `statements.py`, which needs their exact extent in the text and the
directives between them. This is the only module that touches pycparser's private methods.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pycparser import c_ast, c_parser
from pycparser.c_lexer import Token

from hicupy.frontend.lexer import Tokens

ParseError = c_parser.ParseError

# pycparser's nodes carry no annotations.
Syntax = Any


@dataclass
class Unparsed:
    """Tokens that pycparser does not know: valid C, since the host compiler took them."""

    tokens: range
    coord: c_parser.Coord


@dataclass
class Braced:
    """The body of a statement expression, parsed when it is lowered."""

    position: int
    coord: c_parser.Coord


class _Cursor:
    def __init__(self, items: list[Token]) -> None:
        self.items, self.position = items, 0
        self.stop: int | None = None

    def peek(self, k: int = 1) -> Token:
        position = self.position + k - 1
        return self.items[position if position < (self.stop or len(self.items)) else -1]

    def next(self) -> Token:
        token = self.peek()
        if token.type == "END":
            raise ParseError("unexpected end")
        self.position += 1
        return token

    def mark(self) -> int:
        return self.position

    def reset(self, mark: int) -> None:
        self.position = mark


class Parser(c_parser.CParser):  # type: ignore[misc]
    def __init__(self, tokens: Tokens, is_type: Callable[[str], bool]) -> None:
        super().__init__()
        self.tokens, self._is_type = tokens, is_type
        self.cursor = _Cursor(tokens.items)
        self._tokens = self.cursor
        self._external = -1  # where the file-scope declaration being read starts
        # The token range of the nodes whose text or attributes matter, with the node to keep its id alive.
        self._extents: dict[int, tuple[range, Syntax]] = {}

    @property
    def position(self) -> int:
        return self.cursor.position

    def seek(self, position: int) -> None:
        self.cursor.position, self._typedef_checked_token = position, None

    def kind(self, ahead: int = 0) -> str:
        kind: str = self.cursor.peek(ahead + 1).type
        return kind

    def take(self, kind: str) -> bool:
        if self.cursor.peek().type != kind:
            return False
        self.seek(self.position + 1)
        return True

    def expect(self, kind: str) -> None:
        if not self.take(kind):
            raise ParseError(f"expected {kind}")

    def extent(self, node: Syntax) -> range:
        return self._extents.get(id(node), (range(0), None))[0]

    def starts_declaration(self) -> bool:
        return self._starts_declaration() and self.kind(1) != "COLON"

    def declaration(self) -> list[Syntax]:
        return list(self._parse_declaration())

    def external_declaration(self) -> list[Syntax]:
        self._external = self.position
        try:
            return list(self._parse_external_declaration())
        finally:
            self._external = -1

    def expression(self) -> Syntax:
        return self._parse_expression()

    def operand(self) -> Syntax:
        """An expression with no comma operator at its top."""
        return self._parse_assignment_expression()

    def exactly(self, first: int, stop: int) -> Syntax:
        """The operand that fills a range of tokens. The parser keeps its place."""
        saved = self.position, self.cursor.stop
        self.seek(first)
        self.cursor.stop = stop
        try:
            node = self.operand()
            if self.position != stop:
                raise ParseError
            return node
        finally:
            self.seek(saved[0])
            self.cursor.stop = saved[1]

    def _record(self, node: Syntax, first: int) -> Syntax:
        self._extents[id(node)] = (range(first, self.position), node)
        return node

    def _coord(self) -> c_parser.Coord:
        return c_parser.Coord("", self.position)

    def _recover(self, parse: Callable[[], Syntax], stops: tuple[str, ...]) -> Syntax:
        first, coord = self.position, self._coord()
        try:
            node = parse()
        except ParseError:
            self.seek(self.tokens.skip(first, (*stops, "DIRECTIVE")))
            if self.position == first:
                raise
            node = Unparsed(range(first, self.position), coord)
        return self._record(node, first)

    def _is_type_in_scope(self, name: str) -> bool:
        return self._is_type(name)

    def _add_typedef_name(self, name: str, coord: Syntax) -> None:
        pass

    def _add_identifier(self, name: str, coord: Syntax) -> None:
        pass

    def _parse_expression(self) -> Syntax:
        return self._recover(super()._parse_expression, ("SEMI",))

    def _parse_initializer(self) -> Syntax:
        return self._recover(super()._parse_initializer, ("SEMI", "COMMA"))

    def _parse_assignment_expression(self) -> Syntax:
        first = self.position
        return self._record(super()._parse_assignment_expression(), first)

    def _parse_conditional_expression(self) -> Syntax:
        """Adds GNU's `a ?: b`."""
        condition = self._parse_binary_expression()
        if not self.take("CONDOP"):
            return condition
        then = None if self.kind() == "COLON" else super()._parse_expression()
        self.expect("COLON")
        return c_ast.TernaryOp(condition, then, self._parse_conditional_expression(), condition.coord)

    def _parse_unary_expression(self) -> Syntax:
        """Adds GNU's `__alignof__` of an expression, and `__builtin_types_compatible_p`."""
        token, coord = self.cursor.peek(), self._coord()
        if token.type == "_ALIGNOF":
            self._advance()
            first, named = self.position, self._try_parse_paren_type_name()
            if named is None or self.kind() == "LBRACE":
                self.seek(first)
                return c_ast.UnaryOp("_Alignof", self._parse_unary_expression(), coord)
            return c_ast.UnaryOp("_Alignof", named[0], coord)
        if token.value == "__builtin_types_compatible_p":
            self._advance()
            types = []
            for separator in ("LPAREN", "COMMA"):
                self.expect(separator)
                types.append(self._parse_type_name())
            self.expect("RPAREN")
            return c_ast.FuncCall(c_ast.ID(token.value, coord), c_ast.ExprList(types, coord), coord)
        return super()._parse_unary_expression()

    def _parse_initializer_item(self) -> Syntax:
        """Adds GNU's obsolete `member: value` and `[index] value`."""
        coord = self._coord()
        if self.kind() in ("ID", "TYPEID") and self.kind(1) == "COLON":
            designators = [c_ast.ID(self._advance().value, coord)]
            self.expect("COLON")
        elif self.kind() in ("LBRACKET", "PERIOD"):
            designators = self._parse_designator_list()
            self.take("EQUALS")
        else:
            return self._parse_initializer()
        return c_ast.NamedInitializer(designators, self._parse_initializer())

    def _parse_declaration_specifiers(self, allow_no_type: bool = False) -> Syntax:
        """Old C may leave them all out at file scope: `count; twice(x) long x; {...}`."""
        if self.position != self._external or super()._starts_declaration():
            return super()._parse_declaration_specifiers(allow_no_type)
        none: dict[str, list[Syntax]] = defaultdict(list)
        return none, False, self._coord()

    def _starts_declaration(self, tok: Token | None = None) -> bool:
        return self.position == self._external or bool(super()._starts_declaration(tok))

    def _parse_constant(self) -> Syntax:
        coord = self._coord()
        token = self._advance()
        return c_ast.Constant(token.type, token.value, coord)

    def _parse_unified_string_literal(self) -> Syntax:
        coord, parts = self._coord(), []
        while self.kind() == "STRING_LITERAL":
            parts.append(self._advance().value)
        return c_ast.Constant("STRING_LITERAL", parts, coord)

    def _parse_compound_statement(self, *, new_scope: bool = True) -> Syntax:
        node = Braced(self.position, self._coord())
        if self.position not in self.tokens.partner:
            raise ParseError("unclosed brace")
        self.seek(self.tokens.partner[self.position] + 1)
        return node

    def _parse_decl_suffixes(self, decl: Syntax) -> Syntax:
        """Skips an `asm("name")` label."""
        decl = super()._parse_decl_suffixes(decl)
        if self.take("ASM"):
            self.seek(self.tokens.partner.get(self.position, self.position) + 1)
        return decl

    def _fix_decl_name_type(self, decl: Syntax, typename: list[Syntax]) -> Syntax:
        """Adds old C's implicit `int`."""
        return super()._fix_decl_name_type(decl, typename or [c_ast.IdentifierType(["int"], decl.coord)])

    def _parse_designator(self) -> Syntax:
        """Adds GNU's `[low ... high]`, as a pair."""
        coord = self._coord()
        if not self.take("LBRACKET"):
            return super()._parse_designator()
        low = self._parse_constant_expression()
        high = self._parse_constant_expression() if self.take("ELLIPSIS") else low
        self.expect("RBRACKET")
        return c_ast.ArrayDesignator((low, high), coord)

    def _parse_struct_or_union_specifier(self) -> Syntax:
        first = self.position
        return self._record(super()._parse_struct_or_union_specifier(), first)

    def _parse_enum_specifier(self) -> Syntax:
        first = self.position
        return self._record(super()._parse_enum_specifier(), first)

    def _parse_struct_declaration(self) -> Syntax:
        first = self.position
        members = super()._parse_struct_declaration()
        return members and [self._record(member, first) for member in members]
