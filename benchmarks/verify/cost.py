"""Time `hicupy verify`, compilation aside, against one run of the sequential program.

With --all it verifies every example and benchmark, none of which may draw a report.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from subjects import Subject, everything, parboil


def _sequential_seconds(subject: Subject, folder: Path, runs: int) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        subprocess.run([folder / "plain", *subject.arguments], cwd=folder, capture_output=True, check=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the programs' names")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--datasets", type=Path, metavar="DIR", help="Parboil's own, in DIR/NAME/SIZE/input")
    options, failed = parser.parse_args(), False
    print(
        "| program | sequential, ms | kernels, ms | programs, ms | ratio | building, s |\n" + "|---" * 6 + "|"
    )
    with tempfile.TemporaryDirectory() as work:
        for subject in (
            everything(Path(work)) if options.all else parboil(Path(work), datasets=options.datasets)
        ):
            if options.names and not any(name in subject.name for name in options.names):
                continue
            subject.run_plainly(folder := Path(tempfile.mkdtemp(dir=work)))
            alone = _sequential_seconds(subject, folder, 5)
            command = subject.verify_command(options.backend, folder)
            done = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL
            )
            sys.stderr.write(done.stderr)
            failed |= bool(done.returncode) or "[race]" in done.stderr
            if not done.returncode:
                building, *checking = json.loads(done.stdout)["seconds"].values()
                times = " | ".join(f"{1000 * seconds:.1f}" for seconds in (alone, *checking))
                print(
                    f"| {subject.name} | {times} | {sum(checking) / alone:.0f} | {building:.1f} |", flush=True
                )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
