"""The examples and benchmarks, each with what it takes to build it and run it at a small size."""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hicupy.bench.suite import read_suite

BENCHMARKS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(BENCHMARKS / "parboil"))
import harness  # noqa: E402
import published  # noqa: E402

OUTPUT = "result"
_TWINS = {
    "matmul": (["-DN=48"], ["2"]),
    "matmul_runtime": ([], ["2", "45"]),
    "stencil": ([], ["2", "37", "21", "9"]),
}


@dataclass(frozen=True)
class Subject:
    """A Parboil benchmark has a `workload` and a `case`, and writes the file OUTPUT."""

    name: str
    source: Path
    flags: list[str]
    arguments: list[str]
    workload: str = ""
    case: harness.Case | None = None

    def inputs(self, source: Path | None = None) -> list[str]:
        """For a compiler, perhaps with another version of the source."""
        return [str(source or self.source), *self.flags, f"-I{self.source.parent}", "-lm"]

    def run_plainly(self, folder: Path) -> str:
        """Builds `plain` with cc, runs it in the folder, and returns what it prints."""
        subprocess.run(["cc", "-w", *self.inputs(), "-o", folder / "plain"], check=True)
        command = [folder / "plain", *self.arguments]
        return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout

    def verify_command(self, backend: str, plain_folder: Path, source: Path | None = None) -> list[str]:
        named = []
        if self.workload:
            is_binary = b"\0" in (plain_folder / OUTPUT).read_bytes()
            named = ["--output-file", OUTPUT + ":float32" * is_binary]
        options = ["--json", "--backend", backend, *named]
        return ["hicupy", "verify", *options, *self.inputs(source), "--", *self.arguments]


def parboil(
    folder: Path, variants: tuple[str, ...] = (".",), datasets: Path | None = None
) -> Iterator[Subject]:
    """Generates the inputs in the folder, or takes the small sets that Parboil publishes."""
    common = harness.SUITE / "common"
    for name in harness.NAMES:
        (data := folder / f"{name}.data").mkdir()
        if datasets and not (found := published.find(datasets.resolve() / name, "small")):
            continue
        case = published.read(found)[0] if datasets and found else harness.load(name).generate("small", data)
        for own in (harness.SUITE / name / variant for variant in variants):
            if own.is_dir():
                maths = re.findall(r"(?m)^MATH_FLAGS = (.*)", (own / "Makefile").read_text())
                flags = [str(common / "parboil.c"), "-O3", *" ".join(maths).split(), f"-I{common}"]
                title = str(own.resolve().relative_to(BENCHMARKS))
                yield Subject(
                    title, own / f"{name}.c", flags, harness.arguments(case, Path(OUTPUT)), name, case
                )


def everything(folder: Path) -> list[Subject]:
    """Those that have directives, each source once."""
    found = [
        Subject(f"examples/{p.stem}", p, ["-O2"], []) for p in sorted(BENCHMARKS.parent.glob("examples/*.c"))
    ]
    for name, (flags, arguments) in _TWINS.items():
        found.append(Subject(f"twins/{name}", BENCHMARKS / f"twins/{name}.c", ["-O2", *flags], arguments))
    for case in read_suite(BENCHMARKS / "kernels").cases["small"]:
        for variant in (each for each in case.variants if each.name == "hicupy" and each.recipe.source):
            flags = [word for word in variant.recipe.command if re.fullmatch(r"-[ODf].+", word)]
            arguments = list(variant.run[variant.run.index("{program}") + 1 :])
            found.append(
                Subject(f"kernels/{case.name}", case.folder / variant.recipe.source, flags, arguments)
            )
    found += parboil(folder, (".", "hicuda"))
    once = {subject.source: subject for subject in reversed(found)}
    return [subject for subject in reversed(once.values()) if "#pragma hicuda" in subject.source.read_text()]
