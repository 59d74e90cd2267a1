"""What can be told from the bare tokens of code that only the host compiler understands."""

from hicupy.frontend.lexer import Tokens

_TAGGED = ("STRUCT", "UNION", "ENUM")
_INTEGER_WORDS = ("INT", "LONG", "SHORT", "CHAR", "UNSIGNED")
_PLAIN_TYPE = {*_INTEGER_WORDS, "SIGNED", "FLOAT", "DOUBLE", "VOID", "CONST", "_COMPLEX", "ID", "TIMES"}
_PLAIN_PARAMETERS = {*_PLAIN_TYPE, "RESTRICT", "COMMA", "ELLIPSIS", "LPAREN", "RPAREN"}
_PLAIN_PARAMETERS |= {"STRUCT", "LBRACKET", "INT_CONST_DEC", "RBRACKET"}


def idle_declaration_end(tokens: Tokens, first: int, idle: set[str]) -> int | None:
    """Where a system header's prototype or typedef ends, if it declares nothing but a name that is idle."""
    items, stop = tokens.items, first + 1
    if items[first].type not in ("EXTERN", "TYPEDEF") or not tokens.system[first]:
        return None
    while items[stop].type in _PLAIN_TYPE:
        stop += 1
    if items[stop - 1].type != "ID" or items[stop - 1].value not in idle:
        return None
    if items[stop].type == "LPAREN" and (closer := tokens.partner.get(stop)):
        if all(token.type in _PLAIN_PARAMETERS for token in items[stop:closer]):
            stop = closer + 1
    return stop + 1 if items[stop].type == "SEMI" else None


def statement_end(tokens: Tokens, first: int) -> int:
    """Where a statement, declaration or function definition ends."""
    stops = ("SEMI", "LBRACE", "DIRECTIVE")
    stop = tokens.skip(first, stops)
    while tokens.items[stop].type == "LBRACE" and not _is_body(tokens, first, stop):
        stop = tokens.skip(tokens.partner.get(stop, stop) + 1, stops)
    if tokens.items[stop].type in ("SEMI", "LBRACE") or stop == first:
        return tokens.partner.get(stop, stop) + 1
    return stop


def _is_body(tokens: Tokens, first: int, brace: int) -> bool:
    """Braces after a bracket are a function's, unless they are those of a compound literal."""
    is_initialiser = tokens.skip(first, ("EQUALS", "LBRACE")) < brace
    return brace == first or (tokens.items[brace - 1].type == "RPAREN" and not is_initialiser)


def declared_names(tokens: Tokens, extent: range) -> list[int]:
    """The position of the first name in each declarator."""
    found, position = [], extent.start
    while position < extent.stop:
        kind = tokens.items[position].type
        if kind == "ID" and tokens.items[position - 1].type not in _TAGGED:
            found.append(position)
            position = tokens.skip(position, ("COMMA", "SEMI", "LBRACE", "RPAREN"))
            while position < extent.stop and tokens.items[position].type != "COMMA":
                position = tokens.partner.get(position, position) + 1
        elif kind == "LBRACE" or tokens.items[position - 1].type in ("TYPEOF", "_ALIGNAS", "_ATOMIC"):
            position = tokens.partner.get(position, position)
        position += 1
    return found


def own_counters(tokens: Tokens, extent: range) -> set[str]:
    """Integers that a nested function plainly declares for itself."""
    items = tokens.items
    return {items[n].value for n in extent if items[n].type == "ID" and items[n - 1].type in _INTEGER_WORDS}


def addressed_labels(tokens: Tokens, function: range) -> list[str]:
    """Where a computed goto may lead. It may name too many, since `&&` has two meanings."""
    items = tokens.items
    labels = {items[n].value for n in function if items[n + 1].type == "COLON"}
    return sorted(labels & {items[n + 1].value for n in function if items[n].type == "LAND"})
