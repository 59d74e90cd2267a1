"""The functions behind intrinsics. C has no templates, so each is written out for the types of its call.

A helper is a macro in templates/opencl/, which gives the function's body. The macro's parameters are the
function's, and stand for their types. `hicupy::load<4>` is the macro `load`, with `options` of `["4"]`.
"""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from hicupy.backends.names import Names
from hicupy.backends.opencl.placing import TAGS
from hicupy.backends.opencl.spaces import GLOBAL
from hicupy.backends.opencl.types import Types
from hicupy.backends.templating import macros_in
from hicupy.ir import types as ty

_FILES = ("indices", "maths", "strings", "complex", "atomics", "blocks", "tiles", "log")
_NAME = re.compile(r"(?:hicupy::|hicupy_|__)?(\w+)(?:<(.*)>)?")


@cache
def _macros() -> dict[str, Any]:
    return {name: macro for file in _FILES for name, macro in macros_in(f"opencl/{file}.cl").items()}


def has_helper(name: str) -> bool:
    return name in _macros()


class Spelt:
    """A type, as the macros see it."""

    def __init__(self, type: ty.Type, types: Types) -> None:
        self.type, self._types = type, types
        self.size, self.alignment = ty.size_of(type), ty.align_of(type)
        self.is_real, self.is_complex = isinstance(type, ty.Float), isinstance(type, ty.Complex)
        self.is_integer = isinstance(type, ty.Int) and type != ty.BOOL
        self.is_signed = isinstance(type, ty.Int) and type.signed
        self.space = (type.space or GLOBAL) if isinstance(type, ty.Pointer) else ""
        self.tag = hex(TAGS.get(self.space, 0) << 56)

    def __str__(self) -> str:
        self._types.require(self.type)
        return self._types.declaration(self.type)

    @property
    def target(self) -> Spelt:
        assert isinstance(self.type, ty.Pointer)
        return Spelt(self.type.target, self._types)

    @property
    def part(self) -> Spelt:
        return Spelt(self.type.part if isinstance(self.type, ty.Complex) else self.type, self._types)

    @property
    def to_part(self) -> Spelt:
        """For a pointer to a complex number."""
        assert isinstance(self.type, ty.Pointer)
        return Spelt(ty.Pointer(self.target.part.type, space=self.type.space), self._types)


class Helpers:
    """Those of one kernel, each after the ones that it calls."""

    def __init__(self, types: Types) -> None:
        self.types, self.definitions = types, list[str]()
        self.scratch_bytes = self.scratch_bytes_each = 0
        self.uses_long_atomics = False
        self._names = Names()

    def function(self, intrinsic: str, result: ty.Type, arguments: tuple[ty.Type, ...]) -> str:
        """Its name. One that takes the block's scratch memory has that as a hidden first argument."""
        assert (parts := _NAME.fullmatch(intrinsic))
        options = tuple(filter(None, (parts[2] or "").replace("hicupy::", "").split(", ")))
        if (key := (parts[1], options, result, arguments)) not in self._names:
            words = [word.lower() for word in options if word.isalnum()]
            name = "hicupy_" + self._names.declare(key, "_".join([parts[1], *words]))
            self._define(name, _macros()[parts[1]], _Call(self, options, result), arguments)
        return "hicupy_" + self._names[key]

    def opening(self, intrinsic: str, result: ty.Type, arguments: tuple[ty.Type, ...]) -> str:
        """A call, as far as its first argument."""
        assert (parts := _NAME.fullmatch(intrinsic))
        scratch = (
            "hicupy_scratch" + ", " * bool(arguments) if "scratch" in _macros()[parts[1]].arguments else ""
        )
        return f"{self.function(intrinsic, result, arguments)}({scratch}"

    def _define(self, name: str, macro: Any, call: _Call, arguments: tuple[ty.Type, ...]) -> None:
        names = [word for word in macro.arguments[1:] if word != "scratch"]
        names += [f"more{n}" for n in range(len(arguments) - len(names))]
        has_scratch = "scratch" in macro.arguments
        body = macro(call, *["scratch"] * has_scratch, *(Spelt(type, self.types) for type in arguments))
        for type in arguments:
            self.types.require(type)
        parameters = ["__local void *scratch"] * has_scratch + list(
            map(self.types.declaration, arguments, names)
        )
        heading = self.types.declaration(call.result.type, f"{name}({', '.join(parameters) or 'void'})")
        self.definitions.append(f"HICUPY_HELPER {heading}\n{{\n{body.rstrip()}\n}}")


class _Call:
    """What a macro gets first, as `this`."""

    def __init__(self, helpers: Helpers, options: tuple[str, ...], result: ty.Type) -> None:
        self._helpers, self.options = helpers, options
        self.result = Spelt(result, helpers.types)
        self.void, self.int, self.unsigned, self.ulong = (
            Spelt(type, helpers.types) for type in (ty.VOID, ty.INT, ty.UINT, ty.ULONG)
        )

    def calls(self, name: str, result: Spelt, *arguments: Spelt) -> str:
        return self._helpers.function(name, result.type, tuple(argument.type for argument in arguments))

    def needs_scratch(self, bytes: int = 0, bytes_each: int = 0) -> str:
        self._helpers.scratch_bytes = max(self._helpers.scratch_bytes, bytes)
        self._helpers.scratch_bytes_each = max(self._helpers.scratch_bytes_each, bytes_each)
        return ""

    def needs_long_atomics(self) -> str:
        self._helpers.uses_long_atomics = True
        return ""
