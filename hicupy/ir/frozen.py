"""The decorator of the IR's classes, and of the passes' records."""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """A dataclass that mypy keeps from changing.

    One that checks at run time is slow to build. And `dataclass` compiles each method of each class anew,
    which would be a tenth of a translation.
    """
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would work one out
    made: Any = dataclass(slots=True, eq=False, repr=False)(cls)
    key = attrgetter("__class__", *(each.name for each in fields(made) if each.compare))
    shown = [each.name for each in fields(made) if each.repr]

    def equals(self: T, other: object) -> bool:
        return type(other) is type(self) and key(self) == key(other)

    def spelt(self: T) -> str:
        return f"{cls.__name__}({', '.join([f'{name}={getattr(self, name)!r}' for name in shown])})"

    made.__eq__, made.__hash__, made.__repr__ = equals, lambda self: hash(key(self)), spelt
    return made  # type: ignore[no-any-return]
