"""What each name means at a point of the file."""

from __future__ import annotations

import os
from collections import ChainMap
from dataclasses import dataclass, field

from hicupy.ir import types as ty
from hicupy.ir.directives import Shape
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Const, Expr, Symbol


@frozen
class Typedef:
    type: ty.Type
    qualifiers: frozenset[str] = frozenset()
    aligned: int = 0


Meaning = Symbol | Typedef | Const


class Names(ChainMap[str, Meaning]):
    def get(self, name: str) -> Meaning | None:  # type: ignore[override]
        """Every name in the file comes here, and the inherited method searches twice."""
        for names in self.maps:
            if name in names:
                return names[name]
        return None


@dataclass
class Scope:
    names: Names = field(default_factory=Names)
    tags: ChainMap[str, ty.Type] = field(default_factory=ChainMap)
    shapes: ChainMap[Expr, Shape] = field(default_factory=ChainMap)

    def child(self) -> Scope:
        return Scope(self.names.new_child(), self.tags.new_child(), self.shapes.new_child())

    @property
    def is_file(self) -> bool:
        return len(self.names.maps) == 1


def predefined() -> Scope:
    types: dict[str, ty.Type] = {
        "__builtin_va_list": ty.Foreign("va_list", 24, 8)
        if os.uname().machine == "x86_64"
        else ty.Foreign("'va_list'"),
        "__auto_type": ty.Foreign("__auto_type"),
        "_Float32": ty.FLOAT,
        "_Float64": ty.DOUBLE,
        "_Float32x": ty.DOUBLE,
        "_Float16": ty.Foreign("_Float16", 2),
        "__bf16": ty.Foreign("__bf16", 2),
        "_Decimal32": ty.Foreign("_Decimal32", 4),
        "_Decimal64": ty.Foreign("_Decimal64", 8),
    }
    for name in (
        "_Float128",
        "_Float64x",
        "__float128",
        "__float80",
        "_Decimal128",
        "__int128_t",
        "__uint128_t",
    ):
        types[name] = ty.Foreign(name, 16)
    return Scope(Names({name: Typedef(type) for name, type in types.items()}))
