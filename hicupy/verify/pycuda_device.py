"""The runtime's device interface, implemented with PyCUDA. The layouts are those of hicupy_internal.h."""

from __future__ import annotations

import ctypes
import re
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_long, c_size_t, c_uint, c_void_p
from dataclasses import dataclass
from typing import Any

from pycuda import compiler, driver

from hicupy import tools
from hicupy.verify.callbacks import Callbacks, Parameter
from hicupy.verify.jobs import KernelCode


class _Dim(ctypes.Structure):
    _fields_ = (("x", c_uint), ("y", c_uint), ("z", c_uint))


_KERNEL = POINTER(c_char_p)  # a hicupy_kernel begins with its name
_OPERATIONS: dict[str, tuple[Any, ...]] = {
    "open": (POINTER(c_char_p),),
    "allocate": (POINTER(c_void_p), c_size_t),
    "release": (c_size_t,),
    "upload": (c_size_t, c_size_t, c_size_t, c_size_t, c_size_t),
    "download": (c_size_t, c_size_t, c_size_t, c_size_t, c_size_t),
    "clear": (c_size_t, c_size_t),
    "prepare": (_KERNEL, POINTER(c_long)),
    "set_constant": (_KERNEL, c_long, c_size_t, c_long),
    "launch": (_KERNEL, _Dim, _Dim, c_long, c_int, POINTER(Parameter)),
    "wait": (),
}
_PROTOTYPES = {name: CFUNCTYPE(c_void_p, *arguments) for name, arguments in _OPERATIONS.items()}


class _Interface(ctypes.Structure):
    _fields_ = (("backend", c_char_p), *_PROTOTYPES.items())


@dataclass(frozen=True)
class _Loaded:
    module: Any
    function: Any
    constants: str
    alignments: list[int]


def _host_bytes(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_ubyte * size).from_address(address))


class PyCudaDevice:
    def __init__(self, kernels: dict[str, KernelCode]) -> None:
        driver.init()
        self.device = driver.Device(0)
        self.context = self.device.retain_primary_context()
        self.context.push()
        self.name: str = self.device.name()
        self._code = kernels
        self._modules: dict[str, tuple[bytes, Any]] = {}
        self._loaded: dict[bytes, _Loaded] = {}
        self._allocations: dict[int, Any] = {}
        self._kept: list[object] = []  # what C holds pointers to

    def install(self, runtime: ctypes.CDLL) -> None:
        self._kept.append(Callbacks(_Interface.in_dll(runtime, "hicupy_the_device"), _PROTOTYPES, self))
        processors = self.device.get_attribute(driver.device_attribute.MULTIPROCESSOR_COUNT)
        for name in ("hicupy_processors", "hicupy_resident_blocks"):
            c_int.in_dll(runtime, name).value = processors

    def open(self, name: Any) -> None:
        self._kept.append(text := self.name.encode())
        name[0] = text

    def allocate(self, address: Any, size: int) -> None:
        allocation = driver.mem_alloc(size)
        address[0], self._allocations[int(allocation)] = int(allocation), allocation

    def release(self, address: int) -> None:
        self._allocations.pop(address).free()

    def upload(self, device: int, host: int, width: int, height: int, pitch: int) -> None:
        for offset in range(0, height * pitch, pitch):
            driver.memcpy_htod(device + offset, _host_bytes(host + offset, width))

    def download(self, host: int, device: int, width: int, height: int, pitch: int) -> None:
        for offset in range(0, height * pitch, pitch):
            driver.memcpy_dtoh(_host_bytes(host + offset, width), device + offset)

    def clear(self, device: int, size: int) -> None:
        driver.memset_d8(device, 0, size)

    def _load(self, code: KernelCode) -> _Loaded:
        if code.text not in self._modules:
            cubin = compiler.compile(
                code.text,
                options=code.flags,
                no_extern_c=True,
                cache_dir=False,
                include_dirs=[str(tools.RUNTIME)],
            )
            self._modules[code.text] = cubin, driver.module_from_buffer(cubin)
        cubin, module = self._modules[code.text]
        mangled = re.findall(rf"\0({code.mangled}\w*)\0".encode(), cubin)[0]
        return _Loaded(module, module.get_function(mangled.decode()), code.constants, code.alignments)

    def load_all(self) -> None:
        self._loaded = {name.encode(): self._load(code) for name, code in self._code.items()}

    def prepare(self, kernel: Any, most_shared: Any) -> None:
        if kernel[0] not in self._loaded:
            self._loaded[kernel[0]] = self._load(self._code[kernel[0].decode()])
        function = self._loaded[kernel[0]].function
        most = self.device.get_attribute(driver.device_attribute.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
        most_shared[0] = most - function.shared_size_bytes
        function.set_attribute(driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, most_shared[0])

    def set_constant(self, kernel: Any, offset: int, device: int, size: int) -> None:
        loaded = self._loaded[kernel[0]]
        driver.memcpy_dtod(loaded.module.get_global(loaded.constants)[0] + offset, device, size)

    def launch(self, kernel: Any, grid: _Dim, block: _Dim, shared: int, count: int, parameters: Any) -> None:
        loaded, packed = self._loaded[kernel[0]], b""
        for parameter, alignment in zip(parameters[:count], loaded.alignments, strict=True):
            packed += bytes(-len(packed) % alignment) + parameter.data
        loaded.function.prepare(f"{len(packed)}s")
        loaded.function.prepared_call(
            (grid.x, grid.y, grid.z), (block.x, block.y, block.z), packed, shared_size=shared
        )

    def wait(self) -> None:
        self.context.synchronize()
