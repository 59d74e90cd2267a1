"""The time, disk and memory that `hicupy verify` takes for many launches, and for large arrays."""

import argparse
import os
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

_GIB = 1 << 30
# Elements in each of the two arrays, those that a launch changes, and launches.
_CASES = [(1 << 14, 1 << 14, 10_000), (_GIB // 4, 1 << 14, 10_000), (_GIB // 4, _GIB // 4, 4)]


def _disk_bytes(folder: str) -> int:
    total = 0
    for path in Path(folder).rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="cpu")
    command = [
        "hicupy",
        "verify",
        "-O2",
        "--backend",
        parser.parse_args().backend,
        Path(__file__).with_suffix(".c"),
    ]
    print(
        "| arrays, MiB | changed, MiB | launches | seconds | most disk, MiB | largest process, MiB |\n"
        + "|---" * 6
        + "|"
    )
    for count, window, launches in _CASES:
        with tempfile.TemporaryDirectory() as folder:
            words, started, disk = [*command, "--", *map(str, (count, window, launches))], time.monotonic(), 0
            child = subprocess.Popen(words, env=os.environ | {"TMPDIR": folder}, stdout=subprocess.DEVNULL)
            while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
                with suppress(FileNotFoundError):
                    disk = max(disk, _disk_bytes(folder))
                time.sleep(0.05)
            if ended[1]:
                raise SystemExit("verify failed")
            sizes = f"2 × {count * 4 / 2**20:g} | {window * 4 / 2**20:g} | {launches:,}"
            print(
                f"| {sizes} | {time.monotonic() - started:.0f} | {disk >> 20} | {ended[2].ru_maxrss >> 10} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
