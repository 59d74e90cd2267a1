"""Correct programs print what plain cc prints, and pass `verify`. To add a case, add a C file."""

import json

import pytest
from support import BACKENDS, TEST_ALL, cases, execute, needs_nvcc, succeed

PROGRAMS = cases("programs/*/*.[cd]") + cases("../examples/*.c")
VERIFIED = [case for case in PROGRAMS if not case.values[0].marked("verify")]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", PROGRAMS)
def test_prints_what_the_sequential_program_prints(case, backend, tmp_path):
    case.require_support(backend)
    built = execute("hicupy", "cc", "--backend", backend, *case.inputs, "-o", tmp_path / "program")
    assert built.returncode == 0, built.stderr
    assert "[repeated-update]" not in built.stderr
    profile = tmp_path / "profile.json"
    output = succeed(tmp_path / "program", *case.arguments, HICUPY_PROFILE=str(profile))
    assert output == case.expected_output(tmp_path)
    assert any(kernel["launches"] for kernel in json.loads(profile.read_text())["kernels"])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", VERIFIED if TEST_ALL else VERIFIED[::6])
def test_passes_verify(case, backend):
    case.require_support(backend)
    output = succeed("hicupy", "verify", "--backend", backend, *case.inputs, "--", *case.arguments)
    assert output.splitlines()[-1].startswith("PASSED on ")


@needs_nvcc
@pytest.mark.parametrize("case", PROGRAMS[:: 8 if TEST_ALL else 32])
def test_nvcc_accepts_the_kernels(case, tmp_path):
    """A sample, since nvcc is slow. With a GPU, the tests above build every program."""
    succeed("hicupy", "cc", "--backend=cuda", "--arch=sm_90", *case.inputs, "-o", tmp_path / "program")
    assert b".nv_fatbin" in (tmp_path / "program").read_bytes()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", cases("stops/*.[cd]"))
def test_stops_with_the_place_and_the_name(case, backend):
    case.require_support(backend)
    done = execute("hicupy", "run", "--backend", backend, *case.inputs, "--", *case.arguments)
    (blamed,) = case.marked("expect-stop")
    assert done.returncode == 1
    errors = [line for line in done.stderr.splitlines() if line.startswith(f"{case.sources[0]}:")]
    # A GPU prints a failed assertion itself, on a line before ours.
    assert any(": error: " in line for line in errors), done.stderr
    assert any(blamed in line for line in errors), done.stderr
