"""Python methods in the place of the runtime's device operations, which return NULL or what went wrong."""

import ctypes
from collections.abc import Callable, Mapping
from typing import Any


class Parameter(ctypes.Structure):
    """A hicupy_parameter."""

    _fields_ = (("address", ctypes.c_void_p), ("size", ctypes.c_size_t), ("within", ctypes.c_void_p))

    @property
    def data(self) -> bytes:
        return ctypes.string_at(self.address, self.size)


class Callbacks:
    """It must live as long as the runtime calls them."""

    def __init__(self, table: ctypes.Structure, prototypes: Mapping[str, Any], device: object) -> None:
        self._kept: list[object] = []
        for name, prototype in prototypes.items():
            self._kept.append(callback := prototype(self._reporting(getattr(device, name))))
            setattr(table, name, callback)

    def _reporting(self, operation: Callable[..., None]) -> Callable[..., int | None]:
        def call(*arguments: object) -> int | None:
            try:
                operation(*arguments)
            except Exception as error:  # ctypes would drop it, and report success
                self._kept.append(
                    message := ctypes.create_string_buffer(" ".join(str(error).split()).encode())
                )
                return ctypes.addressof(message)
            return None

        return call
