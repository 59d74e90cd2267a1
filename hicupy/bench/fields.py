"""Typed access to the tables of a TOML or JSON file, with errors that name the file and the key."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from hicupy.diagnostics import UsageError

_T = TypeVar("_T")
_KINDS = {str: "a string", int: "a whole number", bool: "true or false", list: "a list", dict: "a table"}


@dataclass(frozen=True)
class Fields:
    path: Path
    values: dict[str, Any]
    prefix: str = ""

    def fail(self, key: str, problem: str) -> NoReturn:
        raise UsageError(f"{self.path}: '{self.prefix}{key}' {problem}")

    def allow(self, keys: Collection[str]) -> Fields:
        for key in self.values:
            if key not in keys:
                self.fail(key, f"is not a setting; choose from {', '.join(sorted(keys))}")
        return self

    def need(self, key: str, kind: type[_T]) -> _T:
        if key not in self.values:
            self.fail(key, "is missing")
        value = self.values[key]
        if not isinstance(value, kind) or isinstance(value, bool) != (kind is bool):
            self.fail(key, f"must be {_KINDS[kind]}")
        if kind is str and "\0" in str(value):
            self.fail(key, "must not hold a null character")
        return value

    def get(self, key: str, default: _T) -> _T:
        return self.need(key, type(default)) if key in self.values else default

    def amount(self, key: str) -> float | None:
        """Something measured or counted, if it is there."""
        value = self.values.get(key)
        if value is not None and (type(value) not in (int, float) or not 0 <= value < 1e100):
            self.fail(key, "must be a number that is not negative")
        return value

    def strings(self, key: str) -> list[str]:
        found: list[Any] = self.get(key, [])
        if not all(isinstance(item, str) for item in found):
            self.fail(key, "must be a list of strings")
        return found

    def table(self, key: str) -> Fields:
        return Fields(self.path, self.get(key, {}), f"{self.prefix}{key}.")

    def tables(self, key: str) -> dict[str, Fields]:
        outer = self.table(key)
        return {name: outer.table(name) for name in outer.values}

    def rows(self, key: str) -> list[Fields]:
        found = self.need(key, list)
        if not all(isinstance(item, dict) for item in found):
            self.fail(key, "must be a list of tables")
        return [Fields(self.path, item, f"{self.prefix}{key}[{n}].") for n, item in enumerate(found)]
