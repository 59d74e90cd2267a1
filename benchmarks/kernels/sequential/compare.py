"""Time each sequential program as `hicupy annotate` leaves it, with explicit directives, and with `cc -O3`.

    python benchmarks/kernels/sequential/compare.py [NAME...] [--small] [--runs N] [--limit SECONDS]

The plain builds run side by side, a core each, while the others take turns on the GPU.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
# The flags of the build and the program's arguments.
SIZES = {
    "gemm": ("", "2900"),
    "2mm": ("", "1700"),
    "syrk": ("", "3700"),
    "covariance": ("", "2000"),
    "doitgen": ("-DP=512", "320"),
    "cholesky": ("", "5200"),
    "lu": ("-DN=4200", ""),
    "gramschmidt": ("", "1200"),
    "jacobi2d": ("", "4096 1100"),
    "heat3d": ("", "256 400"),
    "fdtd2d": ("-DN=3072", "900"),
    "durbin": ("", "20000"),
    "trisolv": ("", "8000"),
    "atax": ("", "8000"),
    "bicg": ("", "8000"),
}
VARIANTS = ("annotated", "explicit", "plain")
RUNS = 3
HEADING = """\
| program | size | kernels, ms | over explicit | MB moved (explicit) | run, s | `cc -O3`, s | speed-up |
|---|---|--:|--:|--:|--:|--:|--:|"""


class Run(NamedTuple):
    seconds: float
    kernel_ms: float
    megabytes: float
    numbers: list[float]


def build(name: str, variant: str, flags: str, folder: Path) -> None:
    source = HERE / ("by_hand" if variant == "explicit" else "") / f"{name}.c"
    if variant == "annotated":
        command = ["hicupy", "annotate", *flags.split(), source, "-o", source := folder / source.name]
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    compiler, program = "cc" if variant == "plain" else "hicupy-cc", folder / f"{name}-{variant}"
    subprocess.run([compiler, "-O3", *flags.split(), "-I", HERE, source, "-lm", "-o", program], check=True)


def run(program: Path, arguments: str, limit: float | None = None) -> Run:
    """One that is stopped at the limit has no numbers."""
    profile, started = program.with_suffix(".json"), time.monotonic()
    environment = os.environ | {"HICUPY_PROFILE": str(profile), "CUDA_MODULE_LOADING": "EAGER"}
    try:
        printed = subprocess.check_output(
            [program, *arguments.split()], env=environment, text=True, timeout=limit
        )
    except subprocess.TimeoutExpired:
        printed = ""
    seconds, numbers = time.monotonic() - started, list(map(float, printed.split()[1::2]))
    if not profile.exists():
        return Run(seconds, 0, 0, numbers)
    found = json.loads(profile.read_text())
    moved = found["bytes_to_device"] + found["bytes_to_host"]
    return Run(seconds, sum(kernel["ms"] for kernel in found["kernels"]), moved / 1e6, numbers)


def typical(program: Path, arguments: str, count: int) -> Run:
    runs = [run(program, arguments) for _ in range(count)]
    print(program.name, *runs, file=sys.stderr)
    return runs[0]._replace(
        seconds=median(r.seconds for r in runs), kernel_ms=median(r.kernel_ms for r in runs)
    )


def row(name: str, size: str, annotated: Run, explicit: Run, plain: Run) -> str:
    bound = "" if plain.numbers else "over "
    cells = [
        f"{annotated.kernel_ms:.3g}" if annotated.kernel_ms < 100 else f"{annotated.kernel_ms:.0f}",
        f"{annotated.kernel_ms / explicit.kernel_ms:.2f}",
        f"{annotated.megabytes:.0f} ({explicit.megabytes:.0f})",
        f"{annotated.seconds:.2f}",
        f"{bound}{plain.seconds:.2f}",
        f"{bound}{plain.seconds / annotated.seconds:.1f}",
    ]
    return f"| {' | '.join([name, size, *cells])} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(SIZES), metavar="NAME")
    parser.add_argument("--small", action="store_true", help="use the programs' default sizes")
    parser.add_argument("--runs", type=int, default=RUNS, help="take the median of so many on the GPU")
    parser.add_argument("--limit", type=float, help="stop a plain build after so many seconds")
    options = parser.parse_args()
    if unknown := set(options.names) - SIZES.keys():
        parser.error(f"there is no program '{min(unknown)}'")
    sizes = {name: ("", "") if options.small else SIZES[name] for name in options.names}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        folder = Path(scratch)
        for job in [pool.submit(build, n, v, sizes[n][0], folder) for n in sizes for v in VARIANTS]:
            job.result()
        plain = {
            name: pool.submit(run, folder / f"{name}-plain", sizes[name][1], options.limit) for name in sizes
        }
        timed = {
            name: [
                typical(folder / f"{name}-{variant}", sizes[name][1], options.runs)
                for variant in VARIANTS[:2]
            ]
            for name in sizes
        }
        print(HEADING)
        wrong = []
        for name, (annotated, explicit) in timed.items():
            expected = plain[name].result()
            print(
                row(name, " ".join(sizes[name]).strip().removeprefix("-DN="), annotated, explicit, expected),
                flush=True,
            )
            others = (r.numbers for r in (explicit, expected) if r.numbers)
            pairs = [pair for numbers in others for pair in zip(annotated.numbers, numbers, strict=True)]
            wrong += [name] * (not all(math.isclose(*pair, rel_tol=1e-6) for pair in pairs))
    if wrong:
        print(f"WRONG: {', '.join(wrong)}", file=sys.stderr)
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
