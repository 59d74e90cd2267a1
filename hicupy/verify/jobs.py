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
    """With no `code`, the library holds the kernels itself, for the cpu back end."""

    library: Path
    code: dict[str, KernelCode]
    backwards: bool  # on the cpu back end, blocks and threads run last to first
