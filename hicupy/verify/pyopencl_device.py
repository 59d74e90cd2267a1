"""Has PyOpenCL build and launch the kernels of the runtime's OpenCL device. See hicupy_opencl_internal.h."""

from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

import pyopencl

from hicupy.verify.callbacks import Callbacks, Parameter

_SIZES = POINTER(c_size_t)
_PROTOTYPES = {
    "build": CFUNCTYPE(c_void_p, c_char_p, c_char_p, c_char_p, POINTER(c_void_p)),
    "run": CFUNCTYPE(c_void_p, c_void_p, c_int, POINTER(Parameter), _SIZES, _SIZES, c_void_p),
}


class _Interface(ctypes.Structure):
    _fields_ = (("context", c_void_p), ("queue", c_void_p), *_PROTOTYPES.items())


class _Site(ctypes.Structure):
    _fields_ = (("file", c_char_p), ("line", c_int))


class PyOpenCLDevice:
    def __init__(self, runtime: ctypes.CDLL, options: list[str]) -> None:
        """The runtime picks the device, as it does in the program."""
        runtime.hicupy_enter(_Site(b"hicupy", 0))
        runtime.hicupy_unlock()
        interface = _Interface.in_dll(runtime, "hicupy_cl")
        self.context = pyopencl.Context.from_int_ptr(interface.context)
        self.queue = pyopencl.CommandQueue.from_int_ptr(interface.queue)
        self.name: str = self.queue.device.name.strip()
        self._options, self._kernels = options, dict[int, Any]()
        self._callbacks = Callbacks(interface, _PROTOTYPES, self)

    def build(self, source: bytes, options: bytes, name: bytes, built: Any) -> None:
        program = pyopencl.Program(self.context, source.decode()).build(
            [*options.decode().split(), *self._options]
        )
        kernel = pyopencl.Kernel(program, name.decode())
        built[0], self._kernels[kernel.int_ptr] = kernel.int_ptr, kernel

    def run(
        self, built: int, count: int, parameters: Any, threads: Any, block: Any, _event: int | None
    ) -> None:
        kernel = self._kernels[built]
        for number, given in enumerate(parameters[:count]):
            is_local = not given.address
            kernel.set_arg(number, pyopencl.LocalMemory(given.size) if is_local else given.data)
        pyopencl.enqueue_nd_range_kernel(self.queue, kernel, tuple(threads[:3]), tuple(block[:3]))
