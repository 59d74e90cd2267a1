"""Check the Parboil benchmarks under any C compiler. `hicupy bench` has the other variants, and the times."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
import published


def kernel_time(profile: Path) -> str:
    """Only programs that hicupy built write a profile."""
    if not profile.exists():
        return ""
    report = json.loads(profile.read_text())
    return f"  kernels {sum(kernel['ms'] for kernel in report['kernels']):.3f} ms on {report['device']}"


def check(name: str, size: str, cc: str, data_set: Path | None, folder: Path) -> tuple[bool, str]:
    workload = harness.load(name)
    output, profile = folder / "output", folder / "profile.json"
    try:
        program = harness.build(name, cc, folder)
        case, reference_output = (
            published.read(data_set) if data_set else (workload.generate(size, folder), None)
        )
        expected = workload.read_output(reference_output) if reference_output else workload.reference(case)
        harness.run(program, case, output, profile)
    except subprocess.CalledProcessError as failure:
        return False, f"FAILED {Path(failure.cmd[0]).name} ended with status {failure.returncode}"
    except (OSError, ValueError) as failure:
        return False, f"FAILED {failure}"
    verdict = harness.judge(workload, output, expected)
    return verdict.passed, f"{'pass' if verdict.passed else 'WRONG':6} {verdict.detail}{kernel_time(profile)}"


def sizes_of(name: str, wanted: str) -> list[str]:
    sizes = harness.load(name).SIZES
    return [size for size in sizes if size == wanted or (wanted == "timed" and size != "small")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(harness.NAMES)}")
    parser.add_argument("--cc", default="hicupy-cc", help="the compiler; cc gives the sequential programs")
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--size", help="small (default), a benchmark's own size, or timed for all but small")
    data.add_argument(
        "--published", type=Path, metavar="DIR", help="use Parboil's data, in DIR/NAME/SIZE/{input,output}"
    )
    args = parser.parse_args()
    wanted = args.size or "small"

    for name in args.names:
        if name not in harness.NAMES:
            parser.error(f"no benchmark '{name}': choose from {', '.join(harness.NAMES)}")
        if not sizes_of(name, wanted):
            parser.error(f"{name} has no size '{wanted}': choose from {', '.join(harness.load(name).SIZES)}")
    runs = [(name, size) for name in args.names or harness.NAMES for size in sizes_of(name, wanted)]
    if not runs:
        parser.error(f"no benchmark has the size '{wanted}'")

    sets = {name: published.find(args.published / name, "small") for name, _ in runs if args.published}
    if args.published and not any(sets.values()):
        parser.error(f"{args.published} has no data set for {', '.join(sets)}")

    all_passed = True
    for name, size in runs:
        if args.published and not sets[name]:
            print(f"{name:12} {'published':9} no data set")
            continue
        with tempfile.TemporaryDirectory() as folder:
            passed, report = check(name, size, args.cc, sets.get(name), Path(folder))
        print(f"{name:12} {'published' if args.published else size:9} {report}", flush=True)
        all_passed &= passed
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())
