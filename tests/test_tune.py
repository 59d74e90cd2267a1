"""`hicupy tune`, mostly on the cpu back end, with a C++ compiler that spoils chosen candidates."""

import json
import time

import pytest
from support import ROOT, execute, needs_gpu, succeed

from hicupy.tune.verdict import judge

PROGRAM = """static int v[2000], slots[2000], used, raw[2000];
struct { int *values; } box = {raw}, *boxes = &box;
int main(void)
{
    for (int i = 0; i < 2000; i++) raw[i] = i;
#pragma hicuda global alloc raw[*] copyin
#pragma hicuda global alloc boxes[0:0] v[*] used copyin
    for (int launch = 0; launch < 6; launch++) {
        int n = launch ? 2000 : 1000;
#pragma hicuda kernel add
#pragma hicuda loop_partition
        for (int i = 0; i < n; i++) {
            v[i] += boxes[i / n].values[i] + 7777;
            int slot;
#pragma hicuda atomic
            slot = used++;
            slots[slot % n] = i;
        }
#pragma hicuda kernel_end
    }
#pragma hicuda kernel own tblock(1) thread(1)
    v[0] = 1;
#pragma hicuda kernel_end
}
"""
SLOW = "({ for (volatile int w = 0; w < 1000; w = w + 1); 7777; })"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "a folder").mkdir()
    (path := tmp_path / "a folder/my sums.c").write_text(PROGRAM)
    return path


def tune(source, spoilt, *options):
    """In the kernel with as many threads as a key of `spoilt`, its value replaces 7777."""
    edits = "".join(
        f'grep -q "bounds__({n})" "$f" && sed -i "s/7777/{new}/" "$f"\n' for n, new in spoilt.items()
    )
    script = f'#!/bin/sh\nfor f; do case "$f" in *.cu) break;; esac; done\n{edits}exec c++ "$@" -O0\n'
    (compiler := source.with_name("spoiler")).write_text(script)
    compiler.chmod(0o755)
    command = ["hicupy", "tune", "--backend=cpu", "--disable-rule=all", "--json", source, *options]
    return json.loads(succeed(*command, HICUPY_CXX=str(compiler)))["kernels"]


def reasons(kernel):
    return {c["choices"]["1.threads"][0]: c["reason"] for c in kernel["candidates"][1:]}


def test_only_a_candidate_that_is_right_and_faster_is_kept(source):
    add, own = tune(source, {256: SLOW, 128: "7778", 512: "*(volatile int *)8"})
    assert own["outcome"] == "left" and "your own choice" in own["reason"]
    assert [(launch["launch"], launch["stands_for"]) for launch in add["launches"]] == [(1, 1), (2, 5)]
    assert "'v' came out differently" in reasons(add)[128] and "illegal memory access" in reasons(add)[512]
    assert not add["notes"]  # 'slots' is compared too
    assert add["winner"]["choices"] == {"1.threads": [64]}
    (knob,) = json.loads(
        succeed("hicupy", "explain", "--backend=cpu", "--disable-rule=all", "--json", source)
    )["kernels"][0]["sizes"]
    assert knob["value"] == [64] and knob["tuned"]["file"] == str(source.with_name("hicupy.tuning"))

    (add,) = tune(source, {64: SLOW, 128: "a syntax error", 512: "a syntax error"}, "--kernel=add")
    assert add["outcome"] == "default" and "does not compile" in reasons(add)[128]
    assert source.with_name("hicupy.tuning").read_text() == "hicupy tuning 1\n"


def test_the_budget_stops_a_compiler_that_hangs(source):
    began = time.monotonic()
    add, _ = tune(source, {256: "$(sleep 100)"}, "--budget", "2")
    assert time.monotonic() - began < 20
    assert "budget" in add["reason"] and not source.with_name("hicupy.tuning").exists()


def test_a_gain_must_stand_out_from_the_noise_and_cost_no_launch_anything():
    steady = [[1.0, 1.0]] * 5
    assert judge(steady, [[0.9, 1.0]] * 5, [1, 1]).wins
    assert not judge(steady, [[0.995, 0.995]] * 5, [1, 1]).wins
    assert not judge(steady, [[0.5, 1.1]] * 5, [9, 1]).wins
    assert not judge(steady, [[ms, ms] for ms in (0.7, 0.8, 0.9, 1.0, 1.1)], [1, 1]).wins


def test_without_a_gpu_it_says_so(source):
    done = execute("hicupy", "tune", source, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 2 and "needs a GPU" in done.stderr
    assert execute("hicupy", "tune", "--budget=0", source).returncode == 2


@needs_gpu
def test_on_the_gpu_every_candidate_gives_the_same_results(source):
    pytest.importorskip("pycuda")
    add, _ = json.loads(succeed("hicupy", "tune", "--json", source))["kernels"]
    assert add["outcome"] in ("tuned", "default")
    assert all(candidate["outcome"] != "rejected" for candidate in add["candidates"])
    assert 0 < add["candidates"][0]["ms"] < 0.1


@needs_gpu
def test_on_the_gpu_the_times_are_those_of_the_built_program(tmp_path):
    pytest.importorskip("pycuda")
    words = [
        ROOT / "benchmarks/kernels/gemm/gemm.c",
        "-O2",
        "--tuning",
        tmp_path / "t",
        "--",
        20,
        2048,
        2048,
        2048,
    ]
    (tmp_path / "t").write_text("hicupy tuning 1\n")
    (gemm,) = json.loads(succeed("hicupy", "tune", "--json", "--budget=60", *words))["kernels"]
    outcomes = [candidate["outcome"] for candidate in gemm["candidates"]]
    assert outcomes.count("timed") > 2 and "rejected" not in outcomes
    assert "correct" in succeed("hicupy", "run", *words, HICUPY_PROFILE=str(tmp_path / "profile.json"))
    (profile,) = json.loads((tmp_path / "profile.json").read_text())["kernels"]
    expected = (gemm["winner"] or gemm["candidates"][0])["ms"]
    assert profile["ms"] / profile["launches"] == pytest.approx(expected, rel=0.25)
