"""Replays launches, in a process of its own: a faulting kernel ends the process that launched it.

It reads a job, and answers with the device's name once the kernels are compiled. Then it reads one replay
after another, and answers each with an empty line.
"""

import ctypes
import os
import pickle

from hicupy.verify.jobs import Job, Replay


def _prepared(job: Job, runtime: ctypes.CDLL) -> tuple[str, object]:
    """The device's name, and what must live as long as the runtime uses it."""
    if job.backend == "cpu":
        if job.backwards:
            runtime.hicupy_cpu_run_backwards()
        return "the host's processor", None
    if job.backend == "opencl":
        from hicupy.verify.pyopencl_device import PyOpenCLDevice

        opencl = PyOpenCLDevice(runtime, ["-DHICUPY_UNCONTRACTED"] * (not job.contracts))
        return opencl.name, opencl
    from hicupy.verify.pycuda_device import PyCudaDevice

    device = PyCudaDevice(job.code)
    device.install(runtime)
    device.load_all()
    return device.name, device


def main() -> None:
    answers = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # for what kernels print
    asked = open(0, "rb")
    job: Job = pickle.load(asked)
    runtime = ctypes.CDLL(str(job.library))
    name, _kept = _prepared(job, runtime)
    os.write(answers, name.encode() + b"\n")
    while asked.peek(1):
        replay: Replay = pickle.load(asked)
        texts = (os.fsencode(text) for text in (replay.stem, replay.name, replay.file))
        runtime.hicupy_replay(getattr(runtime, replay.launcher), *texts, replay.line)
        os.write(answers, b"\n")
    os._exit(0)  # the runtime's exit handler would call back into a Python that is gone


if __name__ == "__main__":
    main()
