"""The whole translation: preprocessed files in, host C and device code out."""

from __future__ import annotations

import difflib
import re
import sys
from dataclasses import dataclass, field, replace

from hicupy.backends.descriptors import Descriptors
from hicupy.backends.device_file import DeviceFile, render_device_file
from hicupy.backends.host_file import HostFiles, HostWriter
from hicupy.diagnostics import ProgramError, Report, Span, UsageError
from hicupy.frontend.preprocess import Source
from hicupy.frontend.unit import read_unit
from hicupy.ir.auto import Automatic
from hicupy.ir.depth import deep
from hicupy.ir.directives import Region
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Symbol
from hicupy.ir.program import Function, Incomplete, Program, Unit
from hicupy.ir.traverse import contains, find
from hicupy.passes import compile_region
from hicupy.passes.context import Context
from hicupy.passes.host_checks import check_host_directives
from hicupy.tuned import check_choices, early_settings, settings_for


@dataclass(frozen=True)
class Generated:
    """What one source becomes. A deferred one has kernels that only the link can compile."""

    source: Source
    host: str
    device: DeviceFile | None
    deferred: bool = False


@dataclass
class Translation:
    """`units` holds the sources that had to be read: those with directives, and what their kernels reach."""

    sources: list[Source]
    complete: bool
    backend: str = ""  # cuda and cpu take the same translation
    report: Report = field(default_factory=Report)
    units: dict[Source, Unit] = field(default_factory=dict)
    kernels: list[Kernel] = field(default_factory=list)
    deferred: bool = False
    _externals: dict[str, Symbol] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.program = Program(
            [], self._read_mentioning, self.complete, self.complete and len(self.sources) == 1
        )

    def read(self, source: Source) -> None:
        if source not in self.units:
            unit = read_unit(source, self._externals, self.report, len(self.sources) == 1)
            self.units[source] = unit
            self.program.units.append(unit)

    @property
    def automatic(self) -> list[Automatic]:
        """The `auto` regions, which may have any number of kernels."""
        return list(find(self.program.trees(), Automatic))

    @property
    def first_region(self) -> Span:
        return (self.kernels or self.automatic)[0].span

    def source_of(self, kernel: Kernel) -> Source:
        return next(source for source, unit in self.units.items() if unit is kernel.unit)

    def named(self, names: list[str]) -> list[Kernel]:
        """The kernels that the command line names; with no names, all."""
        known = list(dict.fromkeys(kernel.name for kernel in self.kernels))
        for name in (name for name in names if name not in known):
            near = difflib.get_close_matches(name, known, 1)
            way_out = (
                f"did you mean '{near[0]}'?" if near else f"these files have {', '.join(known) or 'none'}"
            )
            raise UsageError(f"there is no kernel '{name}'; {way_out}")
        return [kernel for kernel in self.kernels if not names or {kernel.name, kernel.title} & {*names}]

    def _read_mentioning(self, name: str) -> None:
        word = re.compile(rf"\b{re.escape(name)}\b")
        for source in self.sources:
            if source not in self.units and name in source.text and word.search(source.text):
                self.read(source)

    def compile_kernels(self, source: Source, context: Context) -> None:
        unit = self.units[source]
        unit.settings = early_settings(source)
        if any(contains(function.body, Automatic) for function in unit.functions.values()):
            from hicupy.auto.regions import plan_regions  # the optimiser takes a while to load

            self.deferred |= not plan_regions(unit, source.text, context)
        unit.settings = settings_for(source, unit, self.report)
        if self.backend == "opencl":
            unit.settings = replace(unit.settings, portable=True)
        names: set[str] = set()
        for function in list(unit.functions.values()):
            check_host_directives(function, self.report)
            for region in _outermost_regions(function):
                if region.name and region.name in names:
                    message = f"there is already a kernel named '{region.name}' in this file"
                    self.report.error("duplicate-kernel", region.span, message, "give this one another name")
                names.add(region.name)
                try:
                    self.kernels += filter(None, [compile_region(region, function, unit, context)])
                except Incomplete:
                    self.deferred = True

    @deep
    def generate(self, backend: str = "") -> list[Generated]:
        """Only for the sources whose text has to change. A translation for OpenCL also serves the others."""
        render = render_device_file
        if (backend or self.backend) == "opencl":
            from hicupy.backends.opencl import device_file

            render = device_file.render_device_file
        files, generated = HostFiles(self.program, self.kernels, Descriptors()), []
        for source, unit in self.units.items():
            kernels = [kernel for kernel in self.kernels if kernel.unit is unit]
            if source.has_directives or files.accessors[unit]:
                device = render(kernels) if kernels else None
                generated.append(
                    Generated(
                        source,
                        files.render(unit, HostWriter(files, unit, source.text)),
                        device,
                        self.deferred,
                    )
                )
        return generated


def _outermost_regions(function: Function) -> list[Region]:
    regions: list[Region] = []
    for region in find(function.body, Region):
        if not regions or region.span.start > regions[-1].closing.start:
            regions.append(region)
    return regions


@deep
def analyse(
    sources: list[Source], complete: bool = True, roots: list[Source] | None = None, backend: str = ""
) -> Translation:
    """Compile the kernels of `roots`, by default every source with a directive. Errors are in the report.

    If the sources are not the `complete` program, kernels that reach beyond them are deferred.
    """
    translation = Translation(sources, complete, backend)
    roots = [source for source in sources if source.has_directives] if roots is None else roots
    for source in roots:
        translation.read(source)
    context, done = Context(translation.program, translation.report), 0
    # A file that a kernel reaches may have kernels of its own, and is generated again as a whole.
    while done < len(translation.program.units):
        translation.compile_kernels(list(translation.units)[done], context)
        done += 1
    for kernel in translation.kernels:
        check_choices(kernel, translation.source_of(kernel), translation.report)
        if backend == "opencl":
            from hicupy.backends.opencl.refusals import check_expressible

            check_expressible(kernel, translation.report)
    return translation


def translate(
    sources: list[Source], complete: bool = True, roots: list[Source] | None = None, backend: str = ""
) -> Translation:
    """Like `analyse`, but prints the warnings and raises the errors."""
    translation = analyse(sources, complete, roots, backend)
    text = "\n".join(diagnostic.render() for diagnostic in translation.report.diagnostics)
    if translation.report.error_count:
        raise ProgramError(text)
    if text:
        print(text, file=sys.stderr)
    return translation
