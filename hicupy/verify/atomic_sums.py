"""Have the sequential program report each term of its atomic floating sums."""

from __future__ import annotations

from collections.abc import Iterator

from hicupy.backends.splice import Splicer
from hicupy.diagnostics import Span
from hicupy.ir import types as ty
from hicupy.ir.directives import Atomic
from hicupy.ir.nodes import Assign, Eval, Step
from hicupy.ir.sequential import opened

_FIND = "({ __auto_type hicupy_at = &("
_FOUND = "); double hicupy_old = *hicupy_at, hicupy_term = 1; "
_REPORT = (
    "; hicupy_sum_atomic(hicupy_at, hicupy_old, *hicupy_at); "
    "hicupy_sum_drift(hicupy_at, sizeof *hicupy_at, hicupy_old, *hicupy_at, %shicupy_term); })"
)
_TERM = "({ __auto_type hicupy_e = +(", "); hicupy_term = hicupy_e; hicupy_e; })"


def follow_sum(atomic: Atomic, splicer: Splicer) -> None:
    match opened(atomic.body):
        case (Eval(Assign(ty.Float(), _, _, "+" | "-" | "" as op)) as statement,):
            _follow_assignment(_inner(statement.span, splicer.text), op, splicer)
        case (Eval(Step(ty.Float(), _, step, prefix)) as statement,):
            whole = _inner(statement.span, splicer.text)
            target = whole._replace(start=whole.start + 2) if prefix else whole._replace(end=whole.end - 2)
            # The statement's own operator is left to a spare variable.
            done = f"{_FOUND}{step}*hicupy_at{_REPORT % step[0]}"
            splicer.surround(target, f"(*({_FIND}", f"{done}, &(int){{0}}))")


def _follow_assignment(whole: Span, op: str, splicer: Splicer) -> None:
    text = splicer.text
    if (equals := equals_in(whole, text)) is None:
        return
    target, value = whole._replace(end=equals - len(op)), whole._replace(start=equals + 1)
    if found := (op, value) if op else _term_of(_inner(value, text), target, text):
        splicer.surround(target, _FIND, _FOUND + "*hicupy_at ")
        splicer.surround(value, "", _REPORT % found[0])
        splicer.surround(found[1], *_TERM)


def equals_in(assignment: Span, text: str) -> int | None:
    return next((n for n in _outer_places(assignment, text) if text[n] == "="), None)


def _term_of(value: Span, target: Span, text: str) -> tuple[str, Span] | None:
    """The sign and the `e` of `x + e`, `x - e` or `e + x`."""
    for n in _outer_places(value, text):
        if text[n] in "+-":
            left, right = value._replace(end=n), value._replace(start=n + 1)
            if _spelling(left, text) == _spelling(target, text):
                return text[n], right
            if text[n] == "+" and _spelling(right, text) == _spelling(target, text):
                return "+", left
    return None


def _spelling(span: Span, text: str) -> str:
    inner = _inner(span, text)
    return "".join(text[inner.start : inner.end].split())


def _outer_places(span: Span, text: str) -> Iterator[int]:
    """Those of the characters outside all brackets."""
    depth = 0
    for n in range(span.start, span.end):
        depth += (text[n] in "([{") - (text[n] in ")]}")
        if not depth:
            yield n


def _inner(span: Span, text: str) -> Span:
    """Without the space, the semicolon and the parentheses around it."""
    spelt = text[span.start : span.end]
    start = span.end - len(spelt.lstrip())
    span = span._replace(start=start, end=max(start, span.start + len(spelt.rstrip("; \t\n"))))
    if text[start] == "(" and next(_outer_places(span, text), None) == span.end - 1:
        return _inner(span._replace(start=start + 1, end=span.end - 1), text)
    return span
