"""Damage the directives of the examples and benchmarks, and see that no damage goes unnoticed.

Each mutant must be caught, by the compiler or by `verify`, with the right variable named; or else its real
build must give the sequential program's output. The second step wants a GPU, and can be left for later:

    python benchmarks/verify/mutants.py --backend cpu --save first.json
    python benchmarks/verify/mutants.py --backend cuda --survivors first.json
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from mutations import Mutant, mutants
from subjects import OUTPUT, Subject, everything, harness

from hicupy.verify.outputs import compare_outputs

_SECONDS = 120
_GOOD = ("refused", "caught", "harmless")
# These end a program without any variable being at fault.
_STRUCTURAL = re.compile(r"\[(out-of-dimensions|geometry|loop-form|misplaced|divergent-barrier)\]")


def _run(command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    how = {"capture_output": True, "text": True, "timeout": _SECONDS, "stdin": subprocess.DEVNULL}
    try:
        return subprocess.run(command, cwd=folder, check=False, **how)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, -1, "", "it did not end")


def _is_right(subject: Subject, source: Path, backend: str, plain: Path) -> bool:
    folder = source.parent
    if _run(
        ["hicupy", "cc", "--backend", backend, *subject.inputs(source), "-o", "program"], folder
    ).returncode:
        return False
    ran = _run(["./program", *subject.arguments], folder)
    (folder / "printed").write_text(ran.stdout)
    if ran.returncode or compare_outputs(plain / "printed", folder / "printed", 1e-5, 0, ()).difference:
        return False
    if not subject.workload:
        return True
    workload = harness.load(subject.workload)
    return harness.judge(workload, folder / OUTPUT, workload.read_output(plain / OUTPUT)).passed


def _verified(subject: Subject, mutant: Mutant, source: Path, backend: str, plain: Path) -> tuple[str, str]:
    done = _run(subject.verify_command(backend, plain, source), source.parent)
    errors = re.findall(r"(?m)^\S+:\d+(?::\d+)?: error: (.*)", done.stderr)
    if not done.returncode:
        return "passed", ""
    if done.returncode < 0:  # a kernel whose threads all repeat its work is too slow without a GPU
        return "unfinished", ""
    if done.returncode != 1 or "Traceback" in done.stderr or not errors:
        return "crashed", done.stderr[-400:]
    naming = [
        e
        for e in errors
        if not mutant.variables.isdisjoint(re.findall(r"\w+", re.sub(r"kernel '\w+'", "", e)))
    ]
    if naming or not mutant.variables or _STRUCTURAL.search(errors[0]):
        return "caught" if done.stdout else "refused", (naming or errors)[0]
    return "misnamed", errors[0]


def _judge(
    options: argparse.Namespace, work: Path, job: tuple[Subject, Mutant, dict[str, str]]
) -> dict[str, str]:
    subject, mutant, result = job
    plain = work / subject.name
    with tempfile.TemporaryDirectory(dir=work) as folder:
        (source := Path(folder, subject.source.name)).write_text(mutant.text)
        if not result:
            outcome, report = _verified(subject, mutant, source, options.backend, plain)
            result = {
                "mutant": _title(subject, mutant),
                "kind": mutant.kind,
                "outcome": outcome,
                "report": report,
            }
        if result["outcome"] in ("passed", "harmless") or (
            options.survivors and result["outcome"] == "unfinished"
        ):
            result["outcome"] = "harmless" if _is_right(subject, source, options.backend, plain) else "missed"
    if result["outcome"] not in _GOOD:
        print(f"{result['outcome']}: {result['mutant']}\n    {result['report']}", flush=True)
    elif options.survivors and result["outcome"] == "harmless":
        print(f"harmless: {result['mutant']}", flush=True)
    return result


def _title(subject: Subject, mutant: Mutant) -> str:
    return f"{subject.name}:{mutant.line}: {mutant.kind}: {' '.join(mutant.change.split())}"


def _prepare(subject: Subject, work: Path) -> list[Mutant]:
    """Runs the original, and leaves out the mutants of lines that the preprocessor drops."""
    (folder := work / subject.name).mkdir(parents=True, exist_ok=True)
    (folder / "printed").write_text(subject.run_plainly(folder))
    lines = subject.source.read_text().splitlines()
    marked = (f"{line}\nkept_{n}_" if not line.endswith("\\") else line for n, line in enumerate(lines, 2))
    flags = [flag for flag in subject.inputs() if flag.startswith(("-I", "-D"))]
    kept = subprocess.run(
        ["cc", "-E", "-w", *flags, "-"], input="\n".join(marked), capture_output=True, text=True
    ).stdout
    return [mutant for mutant in mutants(subject.source.read_text()) if f"kept_{mutant.line}_" in kept]


def _print_table(results: list[dict[str, str]]) -> None:
    outcomes = [*_GOOD, *sorted({result["outcome"] for result in results} - {*_GOOD})]
    print(f"| mutation | mutants | {' | '.join(outcomes)} |\n{'|---' * (len(outcomes) + 2)}|")
    for kind in (*sorted({result["kind"] for result in results}), "all"):
        counts = Counter(result["outcome"] for result in results if kind in (result["kind"], "all"))
        print(f"| {kind} | {counts.total()} | {' | '.join(str(counts[outcome]) for outcome in outcomes)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--count", type=int, default=320, help="how many mutants to draw")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument(
        "--only", default="", metavar="REGEX", help="of those drawn, the ones with this title"
    )
    parser.add_argument("--save", type=Path, metavar="JSON")
    parser.add_argument(
        "--survivors", type=Path, metavar="JSON", help="run those that a saved run did not catch"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        subjects = everything(work := Path(folder))
        each = zip(subjects, pool.map(partial(_prepare, work=work), subjects), strict=True)
        titled = {_title(subject, mutant): (subject, mutant) for subject, found in each for mutant in found}
        if options.survivors:
            jobs = [(*titled[saved["mutant"]], saved) for saved in json.loads(options.survivors.read_text())]
        else:
            # Each has a lot of its own, so that a new benchmark leaves most of the draw as it was.
            drawn = sorted(titled, key=lambda title: random.Random(f"{options.seed}{title}").random())
            jobs = [
                (*titled[title], {}) for title in drawn[: options.count] if re.search(options.only, title)
            ]
        print(f"{len(jobs)} of the {len(titled)} mutants of {len(subjects)} programs", flush=True)
        results = list(pool.map(partial(_judge, options, work), jobs))
    if options.save:
        options.save.write_text(json.dumps(results, indent=1))
    _print_table(results)
    return int(any(result["outcome"] not in _GOOD for result in results))


if __name__ == "__main__":
    sys.exit(main())
