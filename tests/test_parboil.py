"""The Parboil benchmarks give the right answer under hicupy, and their checkers notice a wrong one."""

import math
import subprocess
import sys
from pathlib import Path

import pytest
from support import TEST_ALL

from hicupy.bench.suite import read_suite

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "benchmarks" / "parboil"))
import harness

pytestmark = pytest.mark.parametrize("name", harness.NAMES)


def run_small(
    name: str, cc: str, folder: Path, variant: str = "."
) -> tuple[harness.Workload, Path, harness.Array]:
    workload = harness.load(name)
    case = workload.generate("small", folder)
    output = folder / "output"
    harness.run(harness.build(name, cc, folder, variant), case, output)
    return workload, output, workload.reference(case)


def test_output_matches_the_reference(name: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HICUPY_BACKEND", "cpu")
    for variant in (".", "hicuda") if TEST_ALL and (harness.SUITE / name / "hicuda").is_dir() else (".",):
        (folder := tmp_path / f"{name}-{variant}").mkdir()
        verdict = harness.judge(*run_small(name, "hicupy-cc", folder, variant))
        assert verdict.passed, f"{variant}: {verdict.detail}"


def test_the_suite_has_its_sizes_and_a_recorded_time(name: str) -> None:
    cases = {
        size: case
        for size, sized in read_suite(harness.SUITE).cases.items()
        for case in sized
        if case.name == name
    }
    sizes = list(harness.load(name).SIZES)
    assert cases["timed"].recorded_ms and not cases["small"].recorded_ms
    assert cases["timed"].size in ("timed", sizes[-1]) and set(sizes[:-1]) <= set(cases)


def test_checker_rejects_damaged_output(name: str, tmp_path: Path) -> None:
    workload, output, expected = run_small(name, "cc", tmp_path)
    assert harness.judge(workload, output, expected).passed
    for value in (2 * float(abs(expected).max()) + 20000, math.nan):
        other = expected.copy()
        other.flat[-1] = value
        assert not harness.judge(workload, output, other).passed
    intact = output.read_bytes()
    for content in (intact[:-40], b""):
        output.write_bytes(content)
        assert not harness.judge(workload, output, expected).passed


def test_an_empty_input_is_reported_and_leaves_no_output(
    name: str, tmp_path: Path, capfd: pytest.CaptureFixture[str]
) -> None:
    case = harness.load(name).generate("small", tmp_path)
    if not case.inputs:
        pytest.skip("it reads no file")
    damaged = case.inputs[0]
    damaged.write_bytes(b"")
    program = harness.build(name, "cc", tmp_path)

    with pytest.raises(subprocess.CalledProcessError) as failure:
        harness.run(program, case, tmp_path / "output")

    assert failure.value.returncode == 1
    assert str(damaged) in capfd.readouterr().err
    assert not list(tmp_path.glob("output*"))
