"""`hicupy bench` on suites of whole programs: a made-up one, and benchmarks/parboil."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT, needs_gpu, succeed
from test_bench import bench, outcomes, write

from hicupy.bench import results
from hicupy.bench.chart import write_chart

PARBOIL = ROOT / "benchmarks/parboil"
SUITE = """version = 1
time = "total"
runs = 3
baseline = "plain"
recorded = { of = "theirs", device = "card" }
sizes.big = {}
variants.ours = { detect = "ours.sh", build = "cp {source} {program}", run = "sh {program}" }
variants."*" = { detect = "*/it.sh", build = "cp {source} {program}", run = "sh {program}" }
variants.plain = { detect = "plain.sh", build = "cp {source} {program}", run = "sh {program}" }
"""
PROFILE = (
    """echo '{"device": "card", "kernels": [{"ms": %s, "launches": 2}], "ms_to_host": 7}' > $HICUPY_PROFILE"""
)


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write((folder := tmp_path / "suite") / "suite.toml", SUITE)
    for name, ms in ("one", 4), ("two", 1):
        write(folder / name / "bench.toml", 'recorded.big = 8\nsizes.timed = "big"')
        write(folder / name / "ours.sh", PROFILE % ms)
    return folder


def test_recorded_times_are_compared_only_on_their_card(suite):
    write(suite / "two/mine/it.sh", "echo WRONG")
    shown = bench(suite, "--size=timed", "--json=out.json").stdout
    assert re.search(r"one +big +ours +4.000 +2.00x +2 +7.000 .*\n +\(recorded\) +8.000", shown)
    assert re.search(r"mine +WRONG *\n", shown) and "plain was not run" in shown
    assert "geometric mean 4.00x over 2 of 2 cases, lowest 2.00x (one)" in shown
    assert succeed("hicupy", "bench", "out.json") == shown
    write_chart(results.load(Path("out.json")), Path("chart.svg"))
    assert "theirs (recorded); the geometric mean of ours is 400%" in Path("chart.svg").read_text()

    write(suite / "one/ours.sh", (PROFILE % 2).replace("card", "other"))
    shown = bench(suite, "one", "--compare=out.json").stdout
    assert "vs recorded" not in shown and "nothing is compared" in shown
    assert re.search(r"ours +2.000 +2.000x", shown) and "measured on another device" in shown


def test_the_baseline_is_stopped_at_its_limit_and_gives_a_bound(suite):
    write(suite / "one/plain.sh", "sleep 60")
    done = bench(suite, "one", "--baseline-limit=0.5", "--json=out.json")
    assert done.returncode == 0 and "was not checked" in done.stdout
    assert re.search(r"ours .* > [\d.]+x.*\n +plain +> 0.500", done.stdout)
    assert results.load(Path("out.json")).cases[0].outcome("plain").status == "stopped"
    assert "plain  " not in bench(suite, "--without=plain").stdout


def test_the_warm_up_is_not_timed_and_every_run_is_checked(suite):
    count = f"echo >> {suite}/count; n=$(wc -l < {suite}/count)"
    write(suite / "one/ours.sh", count + "; echo kernel_ms: $((n * n)); echo $((n / 6)) > out")
    write(suite / "one/bench.toml", 'check = "grep -q 0 out"')
    for runs, status, ms in (3, "ok", 9), (1, "wrong", None):
        bench(suite, "one", f"--runs={runs}", "--json=out.json")
        found = outcomes(Path("out.json"))["one", "ours"]
        assert (found["status"], found["ms"]) == (status, ms)


def test_results_without_the_optional_fields_are_read(tmp_path):
    outcome = {"variant": "a", "label": "a", "status": "ok", "ms": 1.5}
    saved = dict.fromkeys(("hicupy", "suite", "date", "backend", "size", "time"), "")
    saved |= {"version": 1, "cases": [{"name": "n", "benchmark": "n", "size": "", "outcomes": [outcome]}]}
    write(tmp_path / "saved.json", json.dumps(saved))
    assert results.load(tmp_path / "saved.json").cases[0].ms("a") == 1.5


def test_parboil_has_fourteen_benchmarks_and_the_papers_five_twice_more():
    listed = [line.split() for line in bench(PARBOIL, "--list").stdout.splitlines()]
    assert len(listed) == 14
    with_twins = [name for name, _, *variants in listed if {"hicuda", "twin"} <= set(variants)]
    assert with_twins == ["cp", "rpes", "sad", "sgemm", "tpacf"]


def test_parboil_takes_a_users_variant_and_published_data(tmp_path):
    suite, data = tmp_path / "parboil", tmp_path / "data/sgemm/tiny"
    shutil.copytree(PARBOIL, suite)
    write(suite / "sgemm/mine/sgemm.c", (suite / "sgemm/sgemm.c").read_text().replace("p < k", "p < 1"))
    write(
        suite / "sgemm/mine/Makefile",
        "NAME = sgemm\nCC = cc\nCPPFLAGS = -I$(VPATH)/..\ninclude ../../common/rules.mk\n",
    )
    write(data / "input/DESCRIPTION", "Inputs: a b a\n")
    write(data / "input/a", "1 2\n3 4\n")
    write(data / "output/c", "1 1 25\n")
    done = bench(suite, "sgemm", "--without=hicuda", "--datasets", tmp_path / "data")
    assert done.returncode == 1
    assert re.search(
        r"sgemm +tiny +hicupy +[\d.]+ +1 .*x .* 5 *\n +mine +WRONG +5 *\n +sequential", done.stdout
    )
    done = bench(suite, "stencil", "--variant=sequential", "--datasets", tmp_path / "data")
    assert done.returncode == 2 and "has no data set stencil/small" in done.stderr


def test_parboils_text_routines_agree_with_the_c_librarys(tmp_path):
    source = r"""#include <stdlib.h>
#include "parboil.h"
int main(int argc, char **argv) {
    struct file in = open_input(argv[1]), out = {stdout, ""};
    FILE *again = fopen(argv[1], "r");
    for (float expected; fscanf(again, "%f", &expected) == 1; printf("%g\n", expected)) {
        if (read_text_float(in) != expected) return 1;
        write_text_float(out, expected);
    }
}"""
    write(tmp_path / "text.c", source)
    numbers = [f"{(n * 0.7310585) ** 3 % 10 ** (n % 8):.{n % 9}f}" for n in range(5000)]
    write(
        tmp_path / "numbers", " ".join(numbers) + " 9.9999999 999999.5 100000.5 -.5 +2. 1e-3 1.5-2.5 -0 inf"
    )
    common = PARBOIL / "common"
    subprocess.run(["cc", "-I", common, "text.c", common / "parboil.c", "-lm"], cwd=tmp_path, check=True)
    lines = succeed(tmp_path / "a.out", tmp_path / "numbers").splitlines()
    assert len(lines) == 5010 and all(len(set(line.split())) == 1 for line in lines)


@needs_gpu
def test_parboils_variants_are_all_right_on_the_gpu():
    succeed("hicupy", "bench", PARBOIL, "--size=small", "--backend=cuda")
