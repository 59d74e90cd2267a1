"""The grammar of directives. Their expressions are resolved in the scope where they stand."""

from __future__ import annotations

import difflib
import re
from typing import Literal

from hicupy.diagnostics import Refusal, Span
from hicupy.frontend.reader import Reader
from hicupy.frontend.sections import Words, parse_section, parse_shape, parse_variable, whole
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import (
    Barrier,
    Reduction,
    Section,
    SharedAlloc,
    SharedCopyOut,
    SharedRemove,
    Spelt,
    Transfer,
    Wait,
)
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Stmt

_DIRECTIVES = (
    "kernel kernel_end loop_partition singular singular_end barrier atomic wait global constant shared shape"
)
_REDUCTIONS = ("+", "*", "min", "max", "&", "|", "^", "&&", "||")


@frozen
class KernelHead:
    name: str
    grid: tuple[Spelt, ...]
    block: tuple[Spelt, ...]
    nowait: bool
    auto: bool = False


@frozen
class PartitionHead:
    over_block: Literal["", "BLOCK", "CYCLIC"]
    over_thread: bool
    reductions: tuple[Reduction, ...]


def first_word(text: str) -> str:
    return re.split(r"\W", text, maxsplit=1)[0]


def read_words(reader: Reader, position: int) -> Words:
    span = reader.tokens.spans[position]
    return Words(reader, reader.tokens.append(reader.directive_texts.pop(position), span), span)


def choose(words: Words, what: str, options: str) -> str:
    """Take one of the keywords, or refuse with the nearest."""
    word, span = words.peek(), words.span
    if word in options.split():
        return words.next()
    near = difflib.get_close_matches(word, options.split(), 1)
    hint = f"did you mean '{near[0]}'?" if near else "expected one of: " + ", ".join(options.split())
    raise Refusal(
        "unknown-word", span, f"unknown {what} '{word}'" if word else f"the {what} is missing", hint
    )


def _clauses(words: Words, options: str) -> str:
    words.take(",")
    clause = choose(words, "clause", options)
    if clause in words.seen:
        raise Refusal("syntax", words.place, f"'{clause}' is given twice", "keep one of them")
    words.seen.add(clause)
    return clause


def parse_kernel(words: Words) -> KernelHead:
    """kernel NAME [tblock(e, ...) thread(e, ...)] [auto] [nowait]"""
    words.next()
    if not words.peek().isidentifier() or words.peek(1) == "(":
        raise Refusal(
            "syntax", words.span, "the kernel has no name", "write 'kernel NAME tblock(...) thread(...)'"
        )
    name, sizes = words.next(), {}
    while words.peek():
        clause = _clauses(words, "tblock thread auto nowait")
        if clause in ("tblock", "thread"):
            sizes[clause] = tuple(words.integer(part) for part in words.enclosed("(", ","))
    if not sizes:
        return KernelHead(name, (), (), "nowait" in words.seen, "auto" in words.seen)
    if "auto" in words.seen:
        message = f"kernel '{name}' has both 'auto' and a geometry"
        hint = "with 'auto' the compiler chooses the launch; drop it, or drop 'tblock' and 'thread'"
        raise Refusal("geometry", words.place, message, hint)
    if len(sizes) < 2:
        message = f"kernel '{name}' needs both 'tblock' and 'thread'"
        raise Refusal(
            "geometry",
            words.place,
            message,
            "give both, as in 'tblock((n + 255) / 256) thread(256)', or neither",
        )
    for size in (*sizes["tblock"], *sizes["thread"]):
        if (build.constant(size.expr) or 0) < 0:
            raise Refusal("geometry", size.span, f"the size '{size.text}' is negative", "sizes are 0 or more")
    return KernelHead(name, sizes["tblock"], sizes["thread"], "nowait" in words.seen)


def parse_partition(words: Words) -> PartitionHead:
    """loop_partition [over_tblock[(BLOCK|CYCLIC)]] [over_thread] [reduction(OP: R, ...)]..."""
    words.next()
    over_block: Literal["", "BLOCK", "CYCLIC"] = ""
    reductions: list[Reduction] = []
    while words.peek():
        clause = _clauses(words, "over_tblock over_thread reduction")
        if clause == "reduction":
            words.seen.remove(clause)
            reductions += _reduction(words)
        elif clause == "over_tblock":
            over_block = "BLOCK"
            if words.take("("):
                over_block = (
                    "CYCLIC" if choose(words, "distribution", "BLOCK CYCLIC") == "CYCLIC" else "BLOCK"
                )
                words.expect(")")
    return PartitionHead(over_block, "over_thread" in words.seen, tuple(reductions))


def _reduction(words: Words) -> list[Reduction]:
    """(OP: R, ...)"""
    words.expect("(")
    op = words.peek()
    if op not in _REDUCTIONS:
        message = f"'{op}' is not a reduction operator" if op else "the reduction's operator is missing"
        hint = "use '+', which covers subtraction" if op == "-" else "use one of: " + " ".join(_REDUCTIONS)
        raise Refusal("unknown-word", words.span, message, hint)
    words.next()
    words.expect(":")
    sections = [parse_section(words)]
    while words.peek() != ")" and words.more():
        sections.append(parse_section(words))
    words.expect(")")
    for section in sections:
        _check_reducible(op, section)
    return [Reduction(op, section, span=section.span) for section in sections]


def _check_reducible(op: str, section: Section) -> None:
    element, name = section.element, section.variable.text
    if isinstance(element, ty.Record):
        problem, hint = "it holds a struct", "name each member that is reduced"
    elif not ty.is_arithmetic(element):
        problem, hint = "the device cannot do arithmetic on its type", "use an integer, 'float' or 'double'"
    elif op in ("&", "|", "^") and not isinstance(element, ty.Int):
        problem, hint = "it is not an integer", "use an integer variable, or another operator"
    elif op not in ("+", "*") and isinstance(element, ty.Complex):
        problem, hint = "it is complex", "reduce its real and imaginary parts in variables of their own"
    elif (whole := build.root(section.variable.expr)) and whole.const and not ty.holds_pointers(whole.type):
        problem, hint = "it is const", "reduce into a variable that can be written"
    else:
        return
    raise Refusal("reduction-type", section.span, f"'{name}' cannot be reduced with '{op}': {problem}", hint)


def parse_simple(words: Words) -> list[Stmt]:
    """Any directive that neither opens nor closes something."""
    statements: list[Stmt] = []
    match choose(words, "directive", _DIRECTIVES):
        case "barrier":
            statements = [Barrier(span=words.place)]
        case "wait":
            statements = [Wait(span=words.place)]
        case "global":
            statements += _global(words)
        case "constant":
            statements += _constant(words)
        case "shared":
            statements += _shared(words)
        case "shape":
            while not statements or words.more():
                statements.append(parse_shape(words))
    words.finish()
    return statements


def _sections(words: Words, stops: tuple[str, ...] = ()) -> list[Section]:
    sections = [parse_section(words)]
    while words.more() and not _is_clause(words, stops):
        sections.append(parse_section(words))
    return sections


def _is_clause(words: Words, stops: tuple[str, ...]) -> bool:
    """A variable may have a keyword's name, so look at what follows."""
    if words.peek() not in stops or words.peek(1) in ("[", ".", "->", ","):
        return False
    if words.peek() == "to":
        return words.peek(1) not in ("", "to")
    return words.peek(1) not in stops and (words.peek() != "clear" or not words.peek(1))


def _variables(words: Words) -> list[Section]:
    sections = [whole(words, parse_variable(words))]
    while words.more():
        sections.append(whole(words, parse_variable(words)))
    return sections


def _part_of(words: Words, sections: list[Section]) -> Section:
    part = parse_section(words)
    if all(part.variable.expr != section.variable.expr for section in sections):
        message = f"'{part.variable.text}' is not allocated by this directive"
        raise Refusal("section", part.span, message, "after 'copyin', name a part of what is allocated")
    return part


def _destination(words: Words, sections: list[Section]) -> Section | None:
    if not words.take("to"):
        return None
    target = parse_section(words)
    if len(sections) > 1:
        raise Refusal(
            "section", target.span, "'to' follows several sections", "copy each in its own directive"
        )
    if sections[0].element != target.element:
        message = f"'{sections[0].variable.text}' and '{target.variable.text}' have different element types"
        raise Refusal("section", target.span, message, "copy to an array of the same type")
    return target


def _global(words: Words) -> list[Transfer]:
    """global alloc R... [copyin [R] | clear] | copyin R... | copyout R... [to R] | free V..."""
    span: Span = words.place
    action = choose(words, "action", "alloc copyin copyout free")
    if action == "free":
        return [Transfer("free", section, span=span) for section in _variables(words)]
    if action == "copyin":
        return [Transfer("copyin", section, span=span) for section in _sections(words)]
    if action == "copyout":
        sections = _sections(words, ("to",))
        target = _destination(words, sections)
        return [Transfer("copyout", section, target, span=span) for section in sections]
    sections = _sections(words, ("copyin", "clear"))
    transfers = [Transfer("alloc", section, span=span) for section in sections]
    if words.take("clear"):
        return transfers + [Transfer("clear", section, span=span) for section in sections]
    if words.take("copyin"):
        parts = [_part_of(words, sections)] if words.peek() else sections
        return transfers + [Transfer("copyin", part, span=span) for part in parts]
    return transfers


def _constant(words: Words) -> list[Transfer]:
    """constant copyin R... | remove V..."""
    if choose(words, "action", "copyin remove") == "copyin":
        return [Transfer("constant", section, span=words.place) for section in _sections(words)]
    return [Transfer("remove", section, span=words.place) for section in _variables(words)]


def _shared(words: Words) -> list[Stmt]:
    """shared alloc R [copyin [(nobndcheck)] [R]] | copyout [(nobndcheck)] R [to R] | remove V..."""
    span = words.place
    action = choose(words, "action", "alloc copyout remove")
    if action == "remove":
        return [SharedRemove(section.variable, span=span) for section in _variables(words)]
    if action == "copyout":
        checked = _checked(words)
        sections = _sections(words, ("to",))
        target = _destination(words, sections)
        return [SharedCopyOut(section, target, checked, span=span) for section in sections]
    sections = _sections(words, ("copyin",))
    if not words.take("copyin"):
        return [SharedAlloc(section, None, True, span=span) for section in sections]
    checked = _checked(words)
    parts = {part.variable.expr: part for part in ([_part_of(words, sections)] if words.peek() else sections)}
    return [
        SharedAlloc(section, parts.get(section.variable.expr), checked, span=span) for section in sections
    ]


def _checked(words: Words) -> bool:
    if not words.take("("):
        return True
    choose(words, "option", "nobndcheck")
    words.expect(")")
    return False
