"""What the replaying process is asked to do."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class KernelCode:
    """What PyCUDA needs to compile and call one kernel."""

    text: str
    flags: list[str]
    mangled: str  # how its symbol starts
    constants: str
    alignments: list[int]  # of its parameters


@dataclass(frozen=True)
class Replay:
    stem: Path  # of the recorded launch's files
    launcher: str
    name: str
    file: str
    line: int


@dataclass(frozen=True)
class Job:
    """`code` is for the cuda back end. For the others, the library holds the kernels itself."""

    backend: str
    library: Path
    code: dict[str, KernelCode]
    contracts: bool  # if not, OpenCL builds the kernels as under -ffp-contract=off
    backwards: bool  # on the cpu back end, blocks and threads run last to first
