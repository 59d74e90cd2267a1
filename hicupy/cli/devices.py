"""`hicupy devices`: what each back end can run on here, and what it lacks."""

import argparse
import importlib.util
import shutil
from collections.abc import Iterator

from hicupy.backends.opencl.devices import Device, opencl_devices
from hicupy.backends.targets import cxx_compiler, gpus, host_compiler


def main(words: list[str], summary: str) -> int:
    argparse.ArgumentParser("hicupy devices", description=summary).parse_args(words)
    for backend, lines in (("cuda", _cuda()), ("cpu", _cpu()), ("opencl", _opencl())):
        print(backend, *(f"  {line}" for line in lines), sep="\n", flush=True)
    return 0


def _program(name: str, role: str, way_out: str) -> list[str]:
    return [] if shutil.which(name) else [f"missing: {name}, {role}; {way_out}"]


def _module(name: str, commands: str) -> list[str]:
    return [] if importlib.util.find_spec(name) else [f"missing: {name}, for {commands}; pip install {name}"]


def _c_compiler() -> list[str]:
    return _program(host_compiler()[0], "the host's C compiler", "install gcc or clang, or set HICUPY_CC")


def _cuda() -> Iterator[str]:
    for number, gpu in enumerate(gpus()):
        yield f"{' *'[not number]} {number}  {gpu.name} ({gpu.arch})"
    if not gpus():
        yield "no GPU was found (it takes an NVIDIA card and its driver)"
    if len(gpus()) > 1:
        yield "CUDA_VISIBLE_DEVICES picks another"
    yield from _c_compiler()
    yield from _program(
        "nvcc", "which compiles the kernels", "install the CUDA toolkit, and put its bin on PATH"
    )
    yield from _module("pycuda", "'verify' and 'tune'")


def _cpu() -> Iterator[str]:
    yield "* 0  the host's processor, one core"
    yield from _c_compiler()
    yield from _program(
        cxx_compiler()[0], "which compiles the kernels", "install g++ or clang, or set HICUPY_CXX"
    )


def _described(device: Device) -> str:
    lacking = ["no double"] * (not device.has_double) + ["no 64-bit atomics"] * (not device.has_long_atomics)
    block = f"blocks of {device.most_threads} threads and {device.local_bytes >> 10} KiB"
    return f"{device.name} ({device.platform}): " + ", ".join(
        [f"{device.memory / 2**30:.1f} GiB", block, *lacking]
    )


def _opencl() -> Iterator[str]:
    devices, problem = ([], missing[0]) if (missing := _c_compiler()) else opencl_devices()
    for number, device in enumerate(devices):
        yield f"{' *'[device.is_chosen]} {number}  {_described(device)}"
    if problem or len(devices) > 1:
        yield problem or "HICUPY_OPENCL_DEVICE picks another, by its number or a part of its name"
    yield from _module("pyopencl", "'verify'")
