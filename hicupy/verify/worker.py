"""Replays launches, in a process of its own: a faulting kernel ends the process that launched it."""

import ctypes
import os
import pickle
import sys

from hicupy.verify.jobs import Job


def main(job: Job) -> None:
    runtime = ctypes.CDLL(str(job.library))
    if job.code:
        from hicupy.verify.pycuda_device import PyCudaDevice

        device = PyCudaDevice(job.code)
        device.install(runtime)
        job.device_name.write_text(device.name)
    else:
        if job.backwards:
            runtime.hicupy_cpu_run_backwards()
        job.device_name.write_text("the host's processor")
    for replay in job.replays:
        texts = (os.fsencode(text) for text in (replay.stem, replay.name, replay.file))
        runtime.hicupy_replay(getattr(runtime, replay.launcher), *texts, replay.line)
        replay.stem.with_suffix(".done").touch()


if __name__ == "__main__":
    main(pickle.load(sys.stdin.buffer))
    os._exit(0)  # the runtime's exit handler would call back into a Python that is gone
