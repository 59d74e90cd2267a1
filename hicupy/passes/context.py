"""What every pass is given besides the kernel."""

from hicupy.analysis.host import Host
from hicupy.analysis.ranges import interval
from hicupy.diagnostics import Report
from hicupy.ir.geometry import Geometry
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Symbol
from hicupy.ir.program import Function, Program


class Abandoned(Exception):
    """The kernel has errors, already reported, that later passes cannot work around."""


class Context:
    def __init__(self, program: Program, report: Report) -> None:
        self.program, self.report = program, report
        self._host: Host | None = None

    @property
    def host(self) -> Host:
        if self._host is None or self._host.unit_count != len(self.program.units):
            self._host = Host(self.program)
        return self._host

    def find_readers(self, function: Function, variable: Symbol) -> None:
        """Read the other files that may use a variable, by its name or by its address."""
        if variable.storage == "external":
            self.program.search(variable.name)
        searched: set[str] = set()
        while names := self.host.unread_keepers(function, variable) - searched:
            searched |= names
            for name in sorted(names):
                self.program.search(name)


def geometry_of(kernel: Kernel) -> Geometry:
    return Geometry(kernel.grid, kernel.block, tuple(max(1, interval(size)[1]) for size in kernel.grid))
