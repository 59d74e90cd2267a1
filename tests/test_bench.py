"""`hicupy bench`, on small suites made here and on benchmarks/kernels."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import BACKENDS, ROOT, TEST_ALL, execute, succeed

from hicupy.bench import results
from hicupy.bench.chart import write_chart
from hicupy.bench.suite import read_suite
from hicupy.diagnostics import UsageError

KERNELS = ROOT / "benchmarks/kernels"
# Most variants here are shell scripts, which are built by copying them.
SUITE = """version = 1
sizes.small = { n = 5 }
"""
SCRIPT = 'build = "cp {source} {program}", run = "sh {program} {arguments}"'
SCALE = """#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int n = atoi(argv[1]), v[64] = {0};
#pragma hicuda kernel scale tblock(1) thread(32)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < n; i++) v[i] = FACTOR * i;
#pragma hicuda kernel_end
    if (v[n - 1] != 2 * (n - 1)) puts("WRONG: the last element");
}
"""


def bench(*words, **options):
    return execute("hicupy", "bench", "--backend=cpu", *words, **options)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def add_scripts(suite, name, settings="", extra="", **scripts):
    for variant, script in scripts.items():
        write(suite / name / f"{variant}.sh", script)
        settings += f'\nvariants.{variant} = {{ {SCRIPT}, source = "{variant}.sh"{extra} }}'
    write(suite / name / "bench.toml", settings + "\n")


def outcomes(path):
    cases = json.loads(path.read_text())["cases"]
    return {(case["name"], outcome["variant"]): outcome for case in cases for outcome in case["outcomes"]}


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(folder := tmp_path / "my {own} suite's folder" / "suite.toml", SUITE)
    return folder.parent


@pytest.fixture
def measured(suite):
    """A copy at 2 GB/s, and two cases with a wrong variant between them."""
    write(suite / "suite.toml", SUITE + 'reference = "library"\nbandwidth = "copy"\nvariants.ours = {}\n')
    add_scripts(suite, "copy", 'bytes = "800_000 * n"', library="echo kernel_ms: 2")
    add_scripts(suite, "move", 'bytes = "200_000 * n"', ours="echo kernel_ms: 2")
    add_scripts(suite, "sum", ours="echo kernel_ms: 4", library="echo kernel_ms: 3", bad="echo WRONG")
    return suite


def test_only_right_results_get_a_time(suite):
    profile = """echo '{"kernels": [%s]}' > "$HICUPY_PROFILE"; echo kernel_ms: 99"""
    add_scripts(
        suite,
        "all",
        'arguments = "{n}.5"',
        right="echo kernel_ms: $1 >&2",
        profiled=profile % '{"ms": 9, "launches": 3, "median_ms": 1}, {"ms": 4, "launches": 2}',
        wrong="echo kernel_ms: 7.25; echo 'WRONG: element 3'; exit 1",
        crash="echo kernel_ms: 7.25; kill -SEGV $$",
        error="echo kernel_ms: 7.25; printf 'no \\377 luck'; exit 1",
        silent="true",
        garbled=profile % "3",
        endless="sleep 60 & sleep 60",
    )
    done = bench(suite, "--json", "the results.json", "--timeout=2")
    found = {variant: outcome for (_, variant), outcome in outcomes(Path("the results.json")).items()}
    assert done.returncode == 1
    assert {name: o["ms"] for name, o in found.items() if o["ms"] is not None} == {
        "right": 5.5,
        "profiled": 3,
    }
    assert (found["wrong"]["status"], found["wrong"]["detail"]) == ("wrong", "element 3")
    reasons = {
        "crash": "Segmentation fault",
        "error": "exit status 1",
        "silent": "no line 'kernel_ms",
        "garbled": "profile cannot be read",
        "endless": "still running after 2 s",
    }
    for name, reason in reasons.items():
        assert found[name]["status"] == "failed" and reason in found[name]["detail"] and reason in done.stderr
    assert re.search(r"all +5.500 +3.000 +WRONG( +FAILED){5}", done.stdout) and "7.25" not in done.stdout


def test_hicupy_builds_with_the_given_flags_even_through_make(suite):
    write(suite / "scale/scale.c", SCALE)
    write(suite / "scale/Makefile", 'scale:\n\thicupy-cc "$(FROM)/scale.c" -o $@\n')
    build = "make -f {folder}/Makefile FROM={folder}"
    write(suite / "scale/bench.toml", f'arguments = "{{n}}"\nvariants.hicupy.build = "{build}"')
    options = [suite, "--build-dir", "kept here", "--json=out.json"]
    assert bench(*options, "--flags", "-DFACTOR=2").returncode == 0
    assert outcomes(Path("out.json"))["scale", "hicupy"]["ms"] >= 0
    assert "WRONG" in bench(*options, "--flags", "-O1 -DFACTOR=3").stdout
    done = bench(*options)
    assert done.returncode == 1 and "FAILED" in done.stdout and "FACTOR" in done.stderr
    done = bench(*options, "--flags", "--no-such-flag")
    assert done.returncode == 2 and "--no-such-flag" in done.stderr


def test_prepare_and_check_judge_each_variants_own_output(suite):
    settings = """arguments = "{data}/in"
prepare = "sh -c 'echo {n} > in'"
check = "grep -q 5 out"
"""
    add_scripts(
        suite, "files", settings, right='cp "$1" out; echo kernel_ms: 1', wrong="echo 6 > out", idle=""
    )
    assert bench(suite, "--json=out.json").returncode == 1
    assert [outcome["status"] for outcome in outcomes(Path("out.json")).values()] == ["ok", "wrong", "failed"]


def test_a_peer_without_its_tools_is_left_out_in_one_line(suite):
    peers = """variants.absent = { build = "no-such-compiler", peer = true }
variants.unable = { build = "cp {source} {program}", source = "a", probe = "b", peer = true }
variants.device = { build = "false", gpu = true }
[cases.first]
[cases.second]
"""
    add_scripts(suite, "both", ours="echo kernel_ms: 1")
    write(path := suite / "both/bench.toml", path.read_text() + peers)
    done = bench(suite)
    assert done.returncode == 0 and "absent" not in done.stdout
    assert re.findall("hicupy: note: (.*)", done.stderr) == [
        "absent is left out: cannot find 'no-such-compiler' on PATH",
        "unable is left out: this cp cannot build b",
        "device is left out: it needs the cuda back end",
    ]
    assert bench(suite, "--variant=ours,absent").returncode == 2
    write(suite / "both/b", "")
    assert bench(suite).returncode == 1, "the probe builds, so the peer's own source is at fault"
    write(path, path.read_text().replace(", peer = true", "", 1))
    done = bench(suite)
    assert done.returncode == 2 and "cannot find 'no-such-compiler'" in done.stderr


def test_built_peers_move_and_run_without_their_compiler_until_a_source_changes(suite):
    Path("tools").mkdir()
    Path("tools/peer-cc").symlink_to(shutil.which("sh"))
    build = """peer-cc -c 'cp \\"$0\\" \\"$1\\"' {source} {program}"""
    write(suite / "common/shared.h", "")
    write(suite / "one/peer.sh", "echo kernel_ms: 1.5")
    settings = f'build = "{build}", source = "peer.sh", run = "sh {{program}}", peer = true'
    write(suite / "one/bench.toml", f"variants.peer = {{ {settings} }}")
    path = f"{Path('tools').resolve()}:{Path(sys.executable).parent}:{Path(shutil.which('cp')).parent}"
    done = bench(suite, "--build-only", "--build-dir=built here", PATH=path)
    assert done.returncode == 0 and Path(done.stdout.strip()).is_file()

    suite, builds = suite.rename("moved suite"), Path("built here").rename("moved builds")
    assert "1.500" in bench(suite, "--build-dir", builds).stdout
    write(suite / "common/shared.h", "changed")
    assert "cannot find 'peer-cc'" in bench(suite, "--build-dir", builds).stderr


def test_shares_and_charts_come_again_from_saved_results(measured):
    first = bench(measured, "--json=out.json")
    assert re.search(r"move +2.000 +0.5 GB/s +25%", first.stdout)
    assert re.search(r"sum +4.000 +3.000 +WRONG +75%", first.stdout)
    assert succeed("hicupy", "bench", "out.json", "--chart", "the chart.svg") == first.stdout
    assert "WRONG" in Path("the chart.svg").read_text()
    write_chart(results.load(Path("out.json")), Path("chart.PNG"))
    assert Path("chart.PNG").read_bytes().startswith(b"\x89PNG")
    part = succeed("hicupy", "bench", "out.json", "m*")
    assert "25%" in part and "WRONG" not in part


def test_names_choose_cases_and_bring_the_bandwidth_case(measured):
    def listed(*words):
        return [line.split() for line in bench(measured, "--list", *words).stdout.splitlines()]

    assert listed("move", "--variant=ours") == [["copy", "library"], ["move", "ours"]]
    assert listed("s*") == [["sum", "ours", "library", "bad"]]


@pytest.mark.parametrize(
    "words, message",
    [
        (["nothing"], "there is no case 'nothing'; choose from copy, move, sum"),
        (["--size=huge"], "there is no size 'huge'"),
        (["--variant=theirs"], "there is no variant 'theirs'"),
        (["move", "--variant=bad"], "none of those cases"),
        (["--chart=chart.pdf"], "must end in .png or .svg"),
        (["--json=no/folder.json"], "cannot write no/folder.json"),
        (["--build-only"], "needs --build-dir"),
        (["--timeout=nan"], "must be a number of seconds"),
        (["--flags", "'open"], "no closing quotation"),
    ],
)
def test_wrong_usage_stops_before_anything_runs(measured, words, message):
    done = bench(measured, *words)
    assert done.returncode == 2 and message in done.stderr and " ms" not in done.stderr


@pytest.mark.parametrize(
    "settings, message",
    [
        ("bytes = ", "is not valid TOML"),
        ("byte = 1", "'byte' is not a setting"),
        ("bytes = 8", "'bytes' must be a string"),
        ('bytes = "8 * m"', "not 'm'"),
        ('bytes = "n // 0"', "divides by zero"),
        ('bytes = "(n"', "must be made of"),
        ('arguments = "{m}"', "'arguments' uses {m}"),
        ("sizes.small = { n = 1.5 }", "'sizes.small.n' must be a whole number"),
        ("variants.other = {}", "'variants.other.build' is missing"),
        ('variants."a/b" = {}', "must be named with"),
        ('cases.one.without = ["theirs"]', "not a variant"),
        ("cases.sum = {}", "is also in"),
    ],
)
def test_a_mistake_in_a_suite_names_its_file_and_key(measured, settings, message):
    add_scripts(measured, "new", settings, ours="")
    with pytest.raises(UsageError, match=re.escape(message)) as error:
        read_suite(measured)
    assert "new/bench.toml" in str(error.value)


@pytest.mark.parametrize(
    "text, message",
    [
        ("{", "is neither a suite"),
        ("[]", "is neither a suite"),
        ('{"version": 2, "cases": []}', "this hicupy reads version 1"),
        ('{"version": 1, "cases": []}', "'hicupy' is missing"),
    ],
)
def test_damaged_results_are_refused(tmp_path, text, message):
    write(tmp_path / "saved.json", text)
    with pytest.raises(UsageError, match=message):
        results.load(tmp_path / "saved.json")


def test_a_folder_must_be_a_suite(tmp_path):
    assert "has no suite.toml" in bench(tmp_path).stderr
    assert "is not a folder" in bench(tmp_path / "absent").stderr


def test_the_kernels_checks_notice_a_lost_iteration(tmp_path):
    """Each program as plain C, with the last loop of its kernel one short."""
    shutil.copytree(KERNELS, suite := tmp_path / "kernels")
    for source in suite.glob("*/*.c"):
        kernel, end, rest = source.read_text().partition("#pragma hicuda kernel_end")
        if end:
            source.write_text(re.sub(r"(?s)(.*for \([^;]*;[^;]*);", r"\1 - 1;", kernel) + end + rest)
    settings = suite / "suite.toml"
    settings.write_text(settings.read_text().replace("hicupy-cc -O3", "cc"))
    bench(suite, "--variant=hicupy", "--json", tmp_path / "out.json")
    found = outcomes(tmp_path / "out.json")
    assert {outcome["status"] for (_, variant), outcome in found.items() if variant == "hicupy"} == {"wrong"}


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_kernels_are_right_at_their_small_size(tmp_path, backend):
    options = ["--size=small", f"--backend={backend}", "--json", tmp_path / "out.json"]
    sample = ["sgemm-ragged", "stencil-ragged", "dot-ragged", "histogram-ragged", "nbody"]
    succeed("hicupy", "bench", KERNELS, *([] if TEST_ALL else sample), *options)
    found = outcomes(tmp_path / "out.json")
    assert {outcome["status"] for (_, variant), outcome in found.items() if variant == "hicupy"} == {"ok"}
