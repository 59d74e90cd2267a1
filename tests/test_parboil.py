"""The Parboil benchmarks give the right answer under hicupy, and their checkers notice a wrong one."""

import math
import struct
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "benchmarks" / "parboil"))
import harness

pytestmark = pytest.mark.parametrize("name", harness.NAMES)


def run_small(name: str, cc: str, folder: Path) -> tuple[harness.Workload, Path, harness.Array]:
    workload = harness.load(name)
    case = workload.generate("small", folder)
    output = folder / "output"
    harness.run(harness.build(name, cc, folder), case, output)
    return workload, output, workload.reference(case)


def with_last_value(name: str, output: bytes, value: float) -> bytes:
    if name == "sgemm":
        return output.rsplit(maxsplit=1)[0] + f" {value} \n".encode()
    return output[:-4] + struct.pack("<f", value)


def test_output_matches_the_reference(name: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HICUPY_BACKEND", "cpu")
    verdict = harness.judge(*run_small(name, "hicupy-cc", tmp_path))
    assert verdict.passed, verdict.detail


def test_checker_rejects_damaged_output(name: str, tmp_path: Path) -> None:
    workload, output, expected = run_small(name, "cc", tmp_path)
    intact, last = output.read_bytes(), float(expected.flat[-1])

    def accepts(content: bytes) -> bool:
        output.write_bytes(content)
        return harness.judge(workload, output, expected).passed

    assert accepts(intact)
    assert accepts(with_last_value(name, intact, last))
    assert not accepts(with_last_value(name, intact, last + 0.02 * float(abs(expected).max())))
    assert not accepts(with_last_value(name, intact, math.nan))
    assert not accepts(bytes([intact[0] ^ 2]) + intact[1:])
    assert not accepts(intact[:-20])
    assert not accepts(b"")


def test_truncated_input_is_reported_and_leaves_no_output(
    name: str, tmp_path: Path, capfd: pytest.CaptureFixture[str]
) -> None:
    case = harness.load(name).generate("small", tmp_path)
    damaged = case.inputs[0]
    damaged.write_bytes(damaged.read_bytes()[:-20])
    program = harness.build(name, "cc", tmp_path)

    with pytest.raises(subprocess.CalledProcessError) as failure:
        harness.run(program, case, tmp_path / "output")

    assert failure.value.returncode == 1
    assert f"{damaged} holds less data" in capfd.readouterr().err
    assert not list(tmp_path.glob("output*"))
