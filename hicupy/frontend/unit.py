"""Read a preprocessed file into a unit of IR."""

import re
from collections import Counter
from functools import partial

from pycparser import c_ast

from hicupy.diagnostics import Refusal, Report
from hicupy.frontend import directives
from hicupy.frontend.declarators import adjusted
from hicupy.frontend.lexer import Tokens
from hicupy.frontend.parser import ParseError, Syntax
from hicupy.frontend.preprocess import Source, expand_directives
from hicupy.frontend.reader import Reader
from hicupy.frontend.scope import Scope
from hicupy.frontend.statements import Statements, too_deep
from hicupy.frontend.unparsed import idle_declaration_end, statement_end
from hicupy.ir import build, library
from hicupy.ir import types as ty
from hicupy.ir.directives import Shape, Spelt
from hicupy.ir.nodes import Stmt, Symbol
from hicupy.ir.program import Function, Unit

_LAYOUT_FLAGS = ("-fpack-struct", "-mms-bitfields", "-funsigned-bitfields", "-fms-ext", "-fplan9-ext")


def read_unit(source: Source, externals: dict[str, Symbol], report: Report, alone: bool = False) -> Unit:
    """`externals` holds the symbols that the files of one program share.

    If the file is `alone`, no other can depend on the system declarations that it never uses.
    """
    unit = Unit(source.key)
    try:
        tokens = Tokens(source.text)
        reader = Reader(tokens, unit, externals, report)
        reader.short_enums = "-fshort-enums" in source.flags
        reader.layout_flag = next((flag for flag in source.flags if flag.startswith(_LAYOUT_FLAGS)), "")
        pragmas = [n for n in range(tokens.end) if tokens.items[n].type in ("DIRECTIVE", "UNROLL")]
        expanded = expand_directives(
            source, [(tokens.spans[n], tokens.items[n].value) for n in pragmas], report
        )
        reader.directive_texts = dict(zip(pragmas, expanded, strict=True))
        idle = _mentioned_once(reader) if alone else set()
        while reader.parser.position < tokens.end:
            first = reader.parser.position
            if stop := idle_declaration_end(tokens, first, idle):
                reader.parser.seek(stop)
                continue
            try:
                _external(reader)
            except RecursionError:
                raise too_deep(tokens.spans[first]) from None
    except Refusal as refusal:
        report.add(refusal.diagnostic)
        return unit
    for n in pragmas:
        if tokens.items[n].type == "DIRECTIVE" and n in reader.directive_texts:
            message = "a directive cannot stand here"
            report.error("misplaced", tokens.spans[n], message, "put it between the statements of a function")
    return unit


def _mentioned_once(reader: Reader) -> set[str]:
    counts = Counter(token.value for token in reader.tokens.items)
    counts.update(reader.file_scope.names.keys())
    texts = (*reader.directive_texts.values(), *reader.tokens.attributes.values())
    counts.update(re.findall(r"[\w$]+", " ".join(texts)))
    return {name for name, count in counts.items() if count == 1}


def _external(reader: Reader) -> None:
    parser, first = reader.parser, reader.parser.position
    if parser.take("DIRECTIVE"):
        if directives.first_word(reader.tokens.items[first].value) == "shape":
            try:
                shapes = directives.parse_simple(directives.read_words(reader, first))
                reader.unit.shapes += [shape for shape in shapes if isinstance(shape, Shape)]
            except Refusal as refusal:
                reader.report.add(refusal.diagnostic)
        return
    if parser.take("UNROLL"):
        return
    try:
        nodes = parser.external_declaration()
    except ParseError:
        parser.seek(statement_end(reader.tokens, first))
        reader.declare_unparsed(range(first, parser.position))
        return
    if nodes and isinstance(nodes[0], c_ast.FuncDef):
        _definition(reader, nodes[0], first)
    else:
        reader.declare(nodes, range(first, parser.position))


def _definition(reader: Reader, node: Syntax, first: int) -> None:
    symbol = reader.bind(node.decl, reader.declarators.type_of(node.decl))
    read = partial(_function, reader, node, symbol)
    body = range(node.body.position, reader.parser.position)
    if reader.tokens.system[body.start] and not any(n in reader.directive_texts for n in body):
        # A fortified build wraps `memcpy` and its like, but the device has its own.
        if symbol.name not in library.SIGNATURES:
            reader.unit.unread[symbol] = read
    else:
        reader.unit.functions[symbol] = read()


def _function(reader: Reader, node: Syntax, symbol: Symbol) -> Function:
    tokens, position = reader.tokens, node.body.position
    signature = reader.declarators.type_of(node.decl)
    assert isinstance(signature, ty.Signature)
    scope: Scope = reader.file_scope.child()
    with reader.within(scope):
        entry: list[Stmt] = []
        parameters = tuple(
            _parameter(reader, declared, position, entry) for declared in _declared_parameters(node)
        )
        statements = Statements(reader, signature.result, range(position, tokens.partner[position]))
        reader.function_name, reader.nested_block = symbol.name, statements.block
        body = (*entry, *statements.block(position))
    return Function(symbol, parameters, body, tokens.span(position, tokens.partner[position] + 1))


def _declared_parameters(node: Syntax) -> list[Syntax]:
    """In a K&R definition the types follow the list, and default to int."""
    typed = {declared.name: declared for declared in node.param_decls or ()}
    found = []
    for item in node.decl.type.args.params if node.decl.type.args else ():
        if isinstance(item, c_ast.ID):
            as_int = c_ast.TypeDecl(item.name, [], None, c_ast.IdentifierType(["int"]), item.coord)
            item = typed.get(item.name) or c_ast.Decl(item.name, [], [], [], [], as_int, None, None)
        if isinstance(item, c_ast.Decl):
            found.append(item)
    return found


def _parameter(reader: Reader, node: Syntax, body: int, entry: list[Stmt]) -> Symbol:
    brace, declared = reader.tokens.spans[body], reader.declarators.type_of(node)
    type = reader.fix_lengths(
        adjusted(declared, reader.declarators.qualifiers(node)), node.name, node.name, brace, entry
    )
    symbol = reader.bind(node, type)
    symbol.storage = "parameter"
    if isinstance(declared, ty.Array):
        symbol.const = symbol.volatile = False
        symbol.restrict = "restrict" in getattr(node.type, "dim_quals", ())
        # Old code writes `x[1]` for an array of any length.
        if declared.length not in (None, 0, 1):
            assert declared.length is not None
            constant = isinstance(declared.length, int)
            text = str(declared.length) if constant else reader.spelling(getattr(node.type, "dim", None))
            variable, extent = Spelt(build.var(symbol), symbol.name), Spelt(build.lift(declared.length), text)
            if text:
                reader.shape_count += 1
                entry.append(shape := Shape(variable, (extent,), reader.shape_count, "declared", span=brace))
                reader.scope.shapes[variable.expr] = shape
    return symbol
