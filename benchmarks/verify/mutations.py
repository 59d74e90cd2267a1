"""The mistakes that a person makes in directives, as edits to a source's text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_DIRECTIVE = re.compile(r"^[ \t]*#pragma hicuda (?:.*\\\n)*.*\n", re.MULTILINE)
_CLAUSE = re.compile(
    r" (?:copyin(?:\(nobndcheck\))?|clear|over_thread|over_tblock(?:\(\w+\))?|reduction\(.*?\)+)(?=\s)"
)
_RANGE = re.compile(r"\[(?P<low>[^\[\]:]+):(?P<high>[^\[\]]+)\]|\[\*\]")
_SECTION = re.compile(r"(?P<name>[A-Za-z_][\w.>-]*)(?P<ranges>(?:\[(?:[^\[\]]|\[[^\[\]]*\])*\])*)")
_LOOP = re.compile(r"^[ \t]*for \(", re.MULTILINE)
_WRITTEN = re.compile(r"(\w+)(?:\[(?:[^\[\]]|\[[^\[\]]*\])*\]|\.\w+|->\w+)*\s*(?:[-+*/|&^]?=(?!=)|\+\+|--)")
_KEYWORDS = set(
    "pragma hicuda global constant shared alloc copyin copyout clear free remove shape to nobndcheck".split()
)


class Mutant(NamedTuple):
    """A report of it should name one of the `variables`. With none, it breaks the directives' structure."""

    kind: str
    line: int
    change: str
    variables: frozenset[str]
    text: str


def _statement(text: str, start: int) -> str:
    """The statement that follows, up to its semicolon or closing brace."""
    depth = 0
    for mark in re.finditer(r"(?m)^[ \t]*#.*|[(){};]", text[start:]):
        depth += {"(": 1, "{": 1, ")": -1, "}": -1}.get(mark[0], 0)
        if not depth and mark[0] in ";}":
            return text[start : start + mark.end()]
    return text[start:]


def _written(code: str) -> frozenset[str]:
    code = re.sub(r"\b(?:int|long|size_t|unsigned) \w+ =", "", _DIRECTIVE.sub("", code))
    return frozenset(_WRITTEN.findall(code))


def _named(directive: str) -> frozenset[str]:
    names = (re.split(r"\.|->", section["name"])[-1] for section in _SECTION.finditer(directive))
    return frozenset(names) - _KEYWORDS


def _region_around(text: str, at: int) -> str:
    """Or, in a callee, the whole file."""
    start, end = text.rfind("#pragma hicuda kernel ", 0, at), text.find("#pragma hicuda kernel_end", at)
    return text[start:end] if start > text.rfind("#pragma hicuda kernel_end", 0, at) else text


def _variables(text: str, directive: re.Match[str], clause: str = "") -> frozenset[str]:
    word = directive[0].split()[2]
    if "reduction" in clause:
        return _named(clause.partition(":")[2])
    if word in ("global", "constant", "shared", "shape"):
        return _named(directive[0])
    if word in ("loop_partition", "atomic"):
        return _written(_statement(text, directive.end()))
    if word == "barrier":
        tiles = re.findall(r"hicuda shared alloc (\w+)", region := _region_around(text, directive.start()))
        return frozenset(tiles) or _written(region)
    return frozenset()


def _shrunk(section: re.Match[str], text: str) -> Iterator[str]:
    """The section with one element less at an end of one range."""
    name, ranges = section["name"], section["ranges"]
    shape = re.search(rf"hicuda shape\b.*? {re.escape(name)}\[(\S+)\]\s", text)
    extents = shape[1].split("][") if shape else []
    for found in _RANGE.finditer(ranges):
        depth = ranges[: found.start()].count("[")
        whole = name + "[0]" * depth
        if found["low"]:
            choices = [f"[{found['low']}:({found['high']})-1]", f"[({found['low']})+1:{found['high']}]"]
        else:
            length = extents[depth] if depth < len(extents) else f"sizeof {whole}/sizeof {whole}[0]"
            choices = [f"[0:({length})-2]"]
        yield from (name + ranges[: found.start()] + choice + ranges[found.end() :] for choice in choices)


def mutants(text: str) -> Iterator[Mutant]:
    def edited(kind: str, start: int, end: int, new: str, variables: frozenset[str], change: str) -> Mutant:
        return Mutant(
            kind, text.count("\n", 0, start) + 1, change.strip(), variables, text[:start] + new + text[end:]
        )

    for found in _DIRECTIVE.finditer(text):
        start, directive = found.start(), found[0]
        blank = "\n" * directive.count("\n")
        yield edited("drop a directive", start, found.end(), blank, _variables(text, found), directive)
        for clause in _CLAUSE.finditer(directive):
            if not re.search(r"(global|constant)$", directive[: clause.start()]):
                ends, variables = (
                    (start + clause.start(), start + clause.end()),
                    _variables(text, found, clause[0]),
                )
                yield edited("drop a clause", *ends, "", variables, clause[0])
        for section in _SECTION.finditer(directive):
            for smaller in (
                _shrunk(section, text) if not re.search(r"hicuda (shape|kernel)", directive) else ()
            ):
                ends = start + section.start(), start + section.end()
                yield edited("shrink a section", *ends, smaller, _named(section[0]), smaller)
    for loop in _LOOP.finditer(text):
        region = _region_around(text, loop.start())
        if region is not text and "loop_partition" not in text[: loop.start()].splitlines()[-1]:
            clause = " over_thread" * ("tblock(" in region.partition("\n")[0])
            added, body = f"#pragma hicuda loop_partition{clause}\n", _statement(text, loop.start())
            yield edited(
                "partition a loop", loop.start(), loop.start(), added, _written(body), body.partition("\n")[0]
            )
