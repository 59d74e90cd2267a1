"""The `prepare` and `check` steps that suite.toml gives to `hicupy bench`."""

import argparse
import json
import sys
from pathlib import Path

import harness
import numpy as np
import published

OUTPUT, EXPECTED = "output", "expected.npy"
WRONG, FAILED, NOTHING_TO_RUN = 1, 2, 77


def prepare(name: str, data: Path, size: str, datasets: str) -> int:
    workload, reference_output = harness.load(name), None
    if datasets:
        if not (found := published.find(Path(datasets) / name, size)):
            print(f"{datasets} has no data set {name}/{size}")
            return NOTHING_TO_RUN
        size = found.name
        case, reference_output = published.read(found)
    else:
        size = list(workload.SIZES)[-1] if size == "timed" else size
        if size not in workload.SIZES:
            print(f"the size {size} needs --datasets")
            return NOTHING_TO_RUN
        case = workload.generate(size, data)
    expected = workload.read_output(reference_output) if reference_output else workload.reference(case)
    np.save(data / EXPECTED, expected)
    (data / "prepared.json").write_text(
        json.dumps({"arguments": harness.arguments(case, Path(OUTPUT)), "size": size})
    )
    return 0


def check(name: str, data: Path) -> int:
    verdict = harness.judge(harness.load(name), Path(OUTPUT), np.load(data / EXPECTED))
    print(verdict.detail)
    return 0 if verdict.passed else WRONG


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["prepare", "check"])
    parser.add_argument("benchmark", type=Path, help="its folder")
    parser.add_argument("data", type=Path, help="the folder for inputs and the expected output")
    parser.add_argument("size", nargs="?", default="small")
    parser.add_argument("datasets", nargs="?", default="", help="the folder of Parboil's data sets")
    args = parser.parse_args()
    try:
        if args.step == "prepare":
            return prepare(args.benchmark.name, args.data, args.size, args.datasets)
        return check(args.benchmark.name, args.data)
    except (OSError, ValueError) as problem:
        print(f"error: {problem}", file=sys.stderr)
        return FAILED


if __name__ == "__main__":
    sys.exit(main())
