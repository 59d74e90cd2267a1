"""Tokens of preprocessed C, in the form that pycparser takes, with GNU spellings put aside."""

import bisect
import codecs
import os
import re
from dataclasses import dataclass, field
from functools import cache

from pycparser.c_lexer import Token

from hicupy.diagnostics import Refusal, Span

MAX_NESTING = 2000

_PUNCTUATION = {
    "...": "ELLIPSIS", "<<=": "LSHIFTEQUAL", ">>=": "RSHIFTEQUAL", "++": "PLUSPLUS", "--": "MINUSMINUS",
    "->": "ARROW", "&&": "LAND", "||": "LOR", "<<": "LSHIFT", ">>": "RSHIFT", "<=": "LE", ">=": "GE",
    "==": "EQ", "!=": "NE", "*=": "TIMESEQUAL", "/=": "DIVEQUAL", "%=": "MODEQUAL", "+=": "PLUSEQUAL",
    "-=": "MINUSEQUAL", "&=": "ANDEQUAL", "|=": "OREQUAL", "^=": "XOREQUAL", "<:": "LBRACKET",
    ":>": "RBRACKET", "<%": "LBRACE", "%>": "RBRACE", "=": "EQUALS", "+": "PLUS", "-": "MINUS",
    "*": "TIMES", "/": "DIVIDE", "%": "MOD", "|": "OR", "&": "AND", "~": "NOT", "^": "XOR", "!": "LNOT",
    "<": "LT", ">": "GT", "?": "CONDOP", "(": "LPAREN", ")": "RPAREN", "[": "LBRACKET", "]": "RBRACKET",
    "{": "LBRACE", "}": "RBRACE", ",": "COMMA", ".": "PERIOD", ";": "SEMI", ":": "COLON",
}  # fmt: skip
OPENERS = ("LPAREN", "LBRACKET", "LBRACE")
CLOSERS = ("RPAREN", "RBRACKET", "RBRACE")

_PLAIN_KEYWORDS = """auto break case char const continue default do double else enum extern float for goto if
    inline int long register restrict return short signed sizeof static struct switch typedef union unsigned
    void volatile while _Bool _Complex _Generic _Noreturn _Thread_local _Static_assert _Atomic _Alignof
    _Alignas __int128 __builtin_va_arg"""
_ALIASES = {
    "__const": "const", "__const__": "const", "__inline": "inline", "__inline__": "inline",
    "__restrict": "restrict", "__restrict__": "restrict", "__signed": "signed", "__signed__": "signed",
    "__volatile": "volatile", "__volatile__": "volatile", "__complex__": "_Complex",
    "__thread": "_Thread_local", "__alignof": "_Alignof", "__alignof__": "_Alignof",
}  # fmt: skip
_KEYWORDS = {word: word.upper() for word in _PLAIN_KEYWORDS.split()}
_KEYWORDS |= {alias: word.upper() for alias, word in _ALIASES.items()}
_KEYWORDS |= {"__typeof__": "TYPEOF", "__typeof": "TYPEOF", "__builtin_offsetof": "OFFSETOF"}
_KEYWORDS |= {"__asm__": "ASM", "__asm": "ASM", "__attribute__": "ATTRIBUTE", "__attribute": "ATTRIBUTE"}
_KEYWORDS |= {"__label__": "LABEL"}
_KEYWORDS |= dict.fromkeys(("__real__", "__imag__", "__real", "__imag"), "NOT")

# The first three groups are shortcuts for what is most common, and the later ones would find the same.
_TOKEN = re.compile(
    r"""[^\S\n]*+(?:__attribute__(?P<PLAIN_ATTRIBUTE>[ ]\(\((?:[\w ,]++|\([\w ,]*+\))*+\)\))
    |(?P<NAME>[A-Za-z_][\w$]*+(?!["'\\]))|(?P<SIGN>[(),;{}\]])
    |(?P<NEWLINE>\n(?:\#define.*+\n|\n)*+)|(?P<LINE>^\#.*)
    |(?P<STANDARD_ATTRIBUTE>\[\[(?:"(?:[^"\\\n]|\\.)*+"|[^\]"]|\](?!\]))*+\]\])
    |(?P<STRING_LITERAL>(?:u8|[uUL])?"(?:[^"\\\n]|\\.)*+")
    |(?P<CHAR_CONST>(?:u8|[uUL])?'(?:[^'\\\n]|\\.)++')
    |(?P<INT_CONST_DEC>\.?\d(?:[eEpP][+-]|[\w.])*)
    |(?P<ID>(?:[\w$]|\\[uU])++)
    |(?P<PUNCTUATION>"""
    + "|".join(map(re.escape, _PUNCTUATION))
    + r""")|(?P<STRAY>\S))""",
    re.VERBOSE | re.MULTILINE,
)
LINE_MARKER = re.compile(r'#\s*(?:line\s+)?(\d+) "(.*)"((?: \d)*)$')
_PRAGMA = re.compile(r"#\s*pragma\s+(hicuda|pack|unroll|nounroll|GCC\s+unroll)\b(.*)")


@cache
def marker_file(spelling: str) -> str:
    return os.fsdecode(codecs.escape_decode(os.fsencode(spelling))[0])


def _keywords(text: str) -> dict[str, str]:
    """Some words are ordinary names in ISO mode, or before C99."""
    strict = "#define __STRICT_ANSI__ " in text
    keywords = dict(_KEYWORDS) if strict else _KEYWORDS | {"typeof": "TYPEOF", "asm": "ASM"}
    if "#define __STDC__ " in text and not re.search(r"#define __STDC_VERSION__ (?:1999|2)", text):
        for word in ("restrict", "inline") if strict else ("restrict",):
            del keywords[word]
    return keywords


@dataclass
class Tokens:
    """A token's `lineno` is its position in `items`, so pycparser's coordinates lead back to it."""

    text: str
    items: list[Token] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    system: list[bool] = field(default_factory=list)
    partner: dict[int, int] = field(default_factory=dict)
    # The text of the attributes that stood just before a token.
    attributes: dict[int, str] = field(default_factory=dict)
    _packing: list[tuple[int, int]] = field(default_factory=lambda: [(0, 0)])
    _pushed: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._keywords = _keywords(self.text)
        self._scan(self.text, Span("", 1, 1), in_place=True)
        self.end = len(self.items)
        self._terminate()

    def append(self, text: str, place: Span) -> range:
        """Add a directive's words after the file's own tokens. They all stand at `place`."""
        first = len(self.items)
        self._scan(" " + text, place, in_place=False)
        self._terminate()
        return range(first, len(self.items) - 1)

    def _terminate(self) -> None:
        self._add("END", "", self.spans[-1] if self.spans else Span("", 1, 1), False)

    def _add(self, kind: str, value: str, span: Span, system: bool) -> None:
        self.items.append(Token(kind, value, len(self.items), 0, ""))
        self.spans.append(span)
        self.system.append(system)

    def _scan(self, text: str, place: Span, in_place: bool) -> None:
        file, line, line_start, system = place.file, place.line, 0, False
        opened: list[int] = []
        attribute_start, attribute_depth = -1, 0
        items, keywords = self.items, self._keywords
        for match in _TOKEN.finditer(text):
            kind = match.lastgroup or ""
            value, end = match[kind], match.end()
            if kind == "NAME" or kind == "ID":
                kind = keywords.get(value, "ID")
            elif kind == "SIGN" or kind == "PUNCTUATION":
                kind = _PUNCTUATION[value]
            elif kind == "NEWLINE":
                line, line_start = line + value.count("\n"), end
                continue
            elif kind == "LINE":
                if marker := LINE_MARKER.match(value):
                    file, line, system = marker_file(marker[2]), int(marker[1]) - 1, "3" in marker[3]
                elif pragma := _PRAGMA.match(value):
                    self._pragma(pragma[1], pragma[2].strip(), Span(file, line, 1, "", *match.span()))
                continue
            elif kind == "STANDARD_ATTRIBUTE" or kind == "PLAIN_ATTRIBUTE":
                self.attributes[len(items)] = self.attributes.get(len(items), "") + value
                line += value.count("\n")
                continue
            if kind == "ATTRIBUTE" or attribute_start >= 0:
                attribute_start = end if kind == "ATTRIBUTE" else attribute_start
                attribute_depth += (kind == "LPAREN") - (kind == "RPAREN")
                if kind == "RPAREN" and attribute_depth == 0:
                    self.attributes[len(items)] = (
                        self.attributes.get(len(items), "") + text[attribute_start:end]
                    )
                    attribute_start = -1
                continue
            if value == "__extension__":
                continue
            column = (start := end - len(value)) - line_start + 1
            if not in_place:
                start, end = place.start, place.end
            span = tuple.__new__(Span, (file, line, column, value, start, end))  # twice as fast as `Span()`
            if kind in OPENERS:
                opened.append(len(items))
                if len(opened) > MAX_NESTING:
                    raise Refusal(
                        "limit", span, f"brackets nest more than {MAX_NESTING} deep", "split the construct"
                    )
            elif kind in CLOSERS and opened:
                self.partner[opened.pop()] = len(items)
            self._add(kind, _ALIASES.get(value, value), span, system)

    def _pragma(self, name: str, rest: str, span: Span) -> None:
        if name == "pack":
            words = re.findall(r"\w+", rest)
            current = self._packing[-1][1]
            if "push" in words:
                self._pushed.append(current)
            elif "pop" in words:
                current = self._pushed.pop() if self._pushed else 0
            sizes = [int(word) for word in words if word.isdigit()]
            self._packing.append((len(self.items), sizes[0] if sizes else current if words else 0))
        elif name == "hicuda":
            self._add("DIRECTIVE", rest, span, False)
        else:
            self._add("UNROLL", "unroll " + ("1" if name == "nounroll" else rest), span, False)

    def packing_at(self, position: int) -> int:
        return self._packing[bisect.bisect_right(self._packing, position, key=lambda p: p[0]) - 1][1]

    def span(self, first: int, stop: int) -> Span:
        return Span(*self.spans[first][:-1], self.spans[max(first, stop - 1)].end)

    def spelling(self, first: int, stop: int) -> str:
        """C text for the tokens, spaced only where the original was."""
        text = ""
        for n in range(first, stop):
            span, before = self.spans[n], self.spans[n - 1]
            touching = before.line == span.line and before.column + len(before.token) == span.column
            text += span.token if touching or n == first else " " + span.token
        return text

    def skip(self, position: int, stops: tuple[str, ...]) -> int:
        """The first token of a kind in `stops`, or unmatched closer, outside any brackets."""
        while (kind := self.items[position].type) not in stops and kind not in CLOSERS and kind != "END":
            position = self.partner.get(position, position) + 1
        return position
