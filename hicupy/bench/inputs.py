"""Run the cases' `prepare` commands, in parallel and once for all variants."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from hicupy.bench.fields import Fields
from hicupy.bench.notation import Words, expand
from hicupy.bench.processes import execute
from hicupy.bench.results import Status
from hicupy.bench.suite import Case, Suite
from hicupy.diagnostics import UsageError

_DESCRIPTION = "prepared.json"
_NOTHING_TO_RUN = 77  # as in Automake's tests


@dataclass(frozen=True)
class Inputs:
    folder: Path
    datasets: str = ""
    status: Status = Status.OK
    detail: str = ""
    arguments: Words = ()
    size: str = ""

    def places(self, suite: Suite, case: Case) -> dict[str, object]:
        return {**suite.places(case.folder), "data": self.folder, "datasets": self.datasets}


def prepare_all(
    suite: Suite,
    cases: Sequence[Case],
    folder: Path,
    datasets: Path | None,
    timeout: float,
    advance: Callable[[], None],
) -> dict[str, Inputs]:
    given = str(datasets.resolve()) if datasets else ""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        jobs = {
            case.name: pool.submit(_prepare, suite, case, Inputs(folder / str(number), given), timeout)
            for number, case in enumerate(cases)
        }
        for _ in as_completed(jobs.values()):
            advance()
    finally:
        pool.shutdown(cancel_futures=True)
    return {name: job.result() for name, job in jobs.items()}


def _prepare(suite: Suite, case: Case, empty: Inputs, timeout: float) -> Inputs:
    folder, datasets = empty.folder, empty.datasets
    folder.mkdir(parents=True)
    if not case.prepare:
        return empty
    # Threads that spin while they wait would starve the other commands.
    done = execute(
        expand(case.prepare, empty.places(suite, case)), folder, {"OMP_WAIT_POLICY": "passive"}, timeout
    )
    if done.status == _NOTHING_TO_RUN:
        return Inputs(folder, datasets, Status.LEFT_OUT, done.output.strip())
    if done.problem:
        return Inputs(folder, datasets, Status.FAILED, f"'prepare': {done.account}")
    if not (folder / _DESCRIPTION).exists():
        return empty
    try:
        if not isinstance(content := json.loads((folder / _DESCRIPTION).read_bytes()), dict):
            raise ValueError("it is not a JSON object")
        fields = Fields(Path(_DESCRIPTION), content).allow({"arguments", "size"})
        return Inputs(
            folder, datasets, arguments=tuple(fields.strings("arguments")), size=fields.get("size", "")
        )
    except (OSError, ValueError, RecursionError, UsageError) as error:
        return Inputs(folder, datasets, Status.FAILED, f"'prepare' wrote a bad {_DESCRIPTION}: {error}")
