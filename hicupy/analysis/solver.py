"""Questions about integer sets, in isl's notation. islpy loads at the first. Each has a work limit."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import islpy

T = TypeVar("T")

# That a sum of multiples of variables, with "" for 1, is zero (`==`) or not negative (`>=`).
Constraint = tuple[dict[str, int], str]

_MOST_OPERATIONS = 200_000  # isl's own count, which unlike a time is the same on every machine


@cache
def _context() -> islpy.Context:
    import islpy

    context = islpy.Context()
    context.set_max_operations(_MOST_OPERATIONS)
    return context


def _ask(text: str, question: Callable[[islpy.Set], T]) -> T | None:
    import islpy

    _context().reset_operations()
    try:
        return question(islpy.Set.read_from_str(_context(), text))
    except islpy.Error:
        if not _is_exhausted():
            raise
        return None


def _is_exhausted() -> bool:
    """isl has one kind of exception. Only after the limit does the simplest request fail as well."""
    import islpy

    try:
        islpy.Set.read_from_str(_context(), "{ [x] : x > 0 }")
    except islpy.Error:
        return True
    return False


@lru_cache(maxsize=4096)
def is_empty(text: str) -> bool:
    """False too if there is no telling."""
    return bool(_ask(text, lambda points: points.is_empty()))


def parameters_with_points(text: str) -> list[list[Constraint]] | None:
    """Alternatives that cover the values of the parameters for which the set is not empty."""

    def alternatives(points: islpy.Set) -> list[list[Constraint]]:
        return [
            [_plain(constraint) for constraint in part.get_constraints()]
            for part in points.params().remove_divs().coalesce().get_basic_sets()
        ]

    return _ask(text, alternatives)


def _plain(constraint: islpy.Constraint) -> Constraint:
    terms = constraint.get_coefficients_by_name().items()
    return (
        {name if isinstance(name, str) else "": int(str(value)) for name, value in terms},
        "==" if constraint.is_equality() else ">=",
    )
