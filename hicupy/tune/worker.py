"""Holds one captured launch on the device, and runs candidates on it. A faulting kernel ends the process."""

from __future__ import annotations

import ctypes
import os
import statistics
import sys
import time
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from hicupy.tune.jobs import Built, Reply, Request, Setup
from hicupy.tune.reference import Reference
from hicupy.verify.compare import Values

_MOST_RUNS = 25
_LEAST_RUNS = 3
_LONG_RUNS = 1.0  # seconds, after which fewer runs will do


class _Launch:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.device = setup, None
        self.runtime = runtime = ctypes.CDLL(str(setup.runtime), ctypes.RTLD_GLOBAL)
        runtime.hicupy_replay_input.restype = runtime.hicupy_replay_on_device.restype = c_void_p
        if setup.delay:
            from hicupy.tune.gpu_clock import TimedDevice

            self.device = TimedDevice(setup.delay)
            self.device.install(runtime)
        # The runtime keeps these pointers.
        self.texts = [os.fsencode(text) for text in (setup.sample.stem, setup.kernel, setup.span.file)]
        runtime.hicupy_replay_load(*self.texts, setup.span.line)
        self.written = {n: copy for n, copy in enumerate(setup.sample.copies) if copy.written and copy.bytes}
        self.uploaded = [n for n in self.written if not self._keep_on_device(n)]
        self.launchers: dict[Path, Any] = {}
        self.reference: Reference | None = None

    def _keep_on_device(self, number: int) -> bool:
        """Pointers have to go through the runtime, which translates them."""
        address, copy = self.runtime.hicupy_replay_on_device(c_size_t(number)), self.written[number]
        return self.device is not None and not copy.pointers and self.device.keep(address, copy.bytes)

    def _input(self, number: int) -> Values:
        address = self.runtime.hicupy_replay_input(c_size_t(number))
        held = (ctypes.c_ubyte * self.written[number].bytes).from_address(address)
        return np.frombuffer(memoryview(held), "u1")

    def _results(self) -> dict[int, Values]:
        results = {number: np.zeros(copy.bytes, "u1") for number, copy in self.written.items()}
        for number, result in results.items():
            self.runtime.hicupy_replay_fetch(c_size_t(number), c_void_p(result.ctypes.data))
        return results

    def _run(self, built: Built) -> float:
        """Returns milliseconds."""
        for number in self.uploaded:
            self.runtime.hicupy_replay_restore(c_size_t(number))
        if self.device:
            self.device.restore()
        began = time.thread_time()  # which compilers on the same cores disturb less than the wall clock
        self.runtime.hicupy_replay_run(self.launchers[built.library])
        return self.device.elapsed_ms() if self.device else (time.thread_time() - began) * 1e3

    def _check(self, built: Built) -> str:
        if self.reference:
            return self.reference.difference(self._results())
        inputs = {number: self._input(number) for number in self.written}
        self.reference = Reference(self.setup.sample, self.setup.checking, inputs, self._results())
        for _ in range(2 if self.reference.permutable else 0):
            if not self.device:
                self.runtime.hicupy_cpu_run_backwards()  # or its atomics would always come in one order
            self._run(built)
            self.reference.note_repeat(self._results())
        return ""

    def answer(self, request: Request) -> Reply:
        built, started = request.built, c_int.in_dll(self.runtime, "hicupy_replay_started_count")
        started.value = 0
        if self.device:
            self.device.select(built)
        if built.library not in self.launchers:
            self.launchers[built.library] = getattr(ctypes.CDLL(str(built.library)), built.launcher)
            self._run(built)  # which is the warm-up too
            if difference := self._check(built):
                return Reply(difference=difference)
        began, times = time.perf_counter(), [self._run(built)]
        while len(times) < _MOST_RUNS and time.perf_counter() - began < (
            _LONG_RUNS if len(times) < _LEAST_RUNS else request.seconds
        ):
            times.append(self._run(built))
        names = (c_char_p * started.value).in_dll(self.runtime, "hicupy_replay_started")
        assert self.reference
        uncompared = frozenset(self.written[number].name for number in self.reference.unsteady)
        return Reply(statistics.median(times), frozenset(map(os.fsdecode, names)), "", uncompared)


def main(tuner: Connection) -> None:
    launch = _Launch(tuner.recv())
    tuner.send(Reply())
    while True:
        tuner.send(launch.answer(tuner.recv()))


if __name__ == "__main__":
    try:
        main(Connection(int(sys.argv[1])))
    except Exception as error:  # the tuner shows this line
        print(" ".join(f"{type(error).__name__}: {error}".split()), file=sys.stderr, flush=True)
    os._exit(1)  # the runtime's exit handler would call back into a Python that is gone
