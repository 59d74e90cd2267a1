"""The PyCUDA device, with a clock, and with several builds of one kernel to switch between."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from pycuda import driver

from hicupy.tune.jobs import Built
from hicupy.verify.pycuda_device import PyCudaDevice

_CYCLES_PER_SECOND = 2e9  # about; the delay need not be exact
_LEAST_DELAY, _MOST_DELAY = 200e-6, 20e-3


class TimedDevice(PyCudaDevice):
    """Python takes longer to start a short kernel than the GPU takes to run it.

    So the first event waits behind a kernel that only delays, while the launches queue up after it.
    """

    def __init__(self, delay: Path) -> None:
        super().__init__({})
        self._delay_module = driver.module_from_buffer(delay.read_bytes())
        self._delay = self._delay_module.get_function("hicupy_delay")
        self._delay.prepare("l")
        self._start, self._stop = driver.Event(), driver.Event()
        self._builds: dict[Path, dict[bytes, Any]] = {}
        self._spares: dict[int, tuple[Any, int]] = {}
        self._queueing = 0.0  # how long the last run took to queue its launches
        self._began: float | None = None
        self._launched = False

    def select(self, built: Built) -> None:
        """All builds export the same names."""
        assert built.cubin
        self._code, self._loaded = built.code, self._builds.setdefault(built.cubin, {})
        for text in {code.text for code in built.code.values()} - self._modules.keys():
            self._modules[text] = (cubin := built.cubin.read_bytes()), driver.module_from_buffer(cubin)

    def keep(self, address: int, size: int) -> bool:
        """Save some memory for `restore`, if the device has room."""
        try:
            spare = driver.mem_alloc(size)
        except driver.MemoryError:
            return False
        driver.memcpy_dtod(int(spare), address, size)
        self._spares[address] = spare, size
        return True

    def restore(self) -> None:
        for address, (spare, size) in self._spares.items():
            driver.memcpy_dtod(address, int(spare), size)

    def launch(self, *arguments: Any) -> None:
        if not self._launched:
            seconds = min(_MOST_DELAY, _LEAST_DELAY + 1.5 * self._queueing)
            self._delay.prepared_call((1, 1, 1), (1, 1, 1), int(seconds * _CYCLES_PER_SECOND))
            self._launched, self._began = True, time.perf_counter()
            self._start.record()
        super().launch(*arguments)

    def wait(self) -> None:
        """A region ends with a wait, so the last of these stops the clock."""
        self._stop.record()
        if self._began is not None:
            self._queueing, self._began = time.perf_counter() - self._began, None
        super().wait()

    def elapsed_ms(self) -> float:
        """Of the region that has just ended."""
        launched, self._launched = self._launched, False
        return float(self._stop.time_since(self._start)) if launched else 0.0
