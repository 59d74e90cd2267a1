"""What the tuner and its replaying processes tell each other."""

from dataclasses import dataclass, field
from pathlib import Path

from hicupy.diagnostics import Span
from hicupy.ir import types as ty
from hicupy.ir.kernel import Dependence
from hicupy.verify.jobs import KernelCode


@dataclass(frozen=True)
class Copy:
    """One of the device copies that a launch can reach."""

    name: str
    element: ty.Type
    bytes: int
    written: bool
    pointers: bool
    order: Dependence  # on the order of atomics


@dataclass(frozen=True)
class Sample:
    """A captured launch, which stands for `count` of the program's."""

    stem: Path
    launch: int
    count: int
    copies: tuple[Copy, ...]


@dataclass(frozen=True)
class Checking:
    """How floating-point results are compared."""

    rtol: float | None
    atol: float | None
    fast_math: bool
    single: bool


@dataclass(frozen=True)
class Setup:
    """A process's first message. With no `delay` kernel, it uses the cpu back end."""

    runtime: Path
    delay: Path | None
    sample: Sample
    kernel: str
    span: Span
    checking: Checking


@dataclass(frozen=True)
class Built:
    """One candidate, ready to run. `stages` has a digest of the code behind each exported name."""

    library: Path
    launcher: str
    stages: dict[str, str]
    cubin: Path | None = None
    code: dict[str, KernelCode] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    """Time a candidate for about `seconds`. The first that a process runs gives the reference results."""

    built: Built
    seconds: float


@dataclass(frozen=True)
class Reply:
    """The median time and the versions used, or else how the results differ."""

    ms: float = 0.0
    used: frozenset[str] = frozenset()
    difference: str = ""
    uncompared: frozenset[str] = frozenset()  # the arrays that the order of atomics decides
