"""This machine's OpenCL devices, as the programs that hicupy builds will see them."""

from typing import NamedTuple

from hicupy import tools
from hicupy.backends.targets import host_compiler
from hicupy.diagnostics import UsageError


class Device(NamedTuple):
    name: str
    platform: str
    is_chosen: int
    is_gpu: int
    memory: int
    local_bytes: int
    most_threads: int
    has_double: int
    has_long_atomics: int


def opencl_devices() -> tuple[list[Device], str]:
    """With the reason, if none can be used. The runtime's own code is asked, in a process of its own."""
    with tools.scratch() as work:
        source, program = tools.RUNTIME / "hicupy_opencl_devices.c", work / "devices"
        tools.output([*host_compiler(), "-w", "-DHICUPY_LIST_DEVICES", source, "-ldl", "-o", program])
        done = tools.capture([program])
    problem, *lines = ["an OpenCL driver crashed"] if done.returncode else done.stdout.splitlines()
    rows = (line.split("\t") for line in lines)
    return [
        Device(row[0].strip(), row[1], *map(int, row[2:])) for row in rows if len(row) == len(Device._fields)
    ], problem


def chosen_device() -> Device:
    devices, problem = opencl_devices()
    if problem:
        raise UsageError(problem)
    return next(device for device in devices if device.is_chosen)
