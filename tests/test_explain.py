"""`hicupy explain` speaks of the user's names and lines."""

import json

import pytest
from support import execute, succeed

from hicupy.ir.decisions import RULES

PROGRAM = """float a[64][64], b[64][64];
int starts[65], picks[64];
static void relax(int n, float *u, float *v, float *w)
{
#pragma hicuda shape v[n]
#pragma hicuda kernel relax
    for (int t = 0; t < 9; t++) { // steps
#pragma hicuda loop_partition // smooth
        for (int i = 0; i < starts[0]; i++) v[i] = u[(i + 1) % n] + u[i ? i - 1 : n] + w[picks[i]]; // gather
    }
#pragma hicuda kernel_end
}
int main(void)
{
#pragma hicuda global alloc picks[*] a[*][*] copyin // upload
    relax(64, a[0], b[0], b[1]);
#pragma hicuda kernel turn tblock(4, 4) thread(16, 16) nowait
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++)
#pragma hicuda loop_partition over_tblock over_thread
        for (int j = 0; j < 64; j++) {
            a[j][i] = a[i][j / 2]; // across
            for (int k = starts[j]; k < starts[j + 1]; k++) a[i][j] += picks[k]; // rows
#pragma hicuda shared alloc b[j][i] copyin
#pragma hicuda barrier
            a[i][j] += b[j][i];
#pragma hicuda barrier
#pragma hicuda shared remove b
        }
#pragma hicuda kernel_end
}
"""


def line_of(marker):
    return PROGRAM[: PROGRAM.index(f"// {marker}")].count("\n") + 1


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    (path := tmp_path_factory.mktemp("explain") / "two kernels.c").write_text(PROGRAM)
    return path


@pytest.fixture(scope="module")
def kernels(source):
    found = json.loads(succeed("hicupy", "explain", "--json", "--disable-rule=coarsen,peel", source))
    return {kernel["name"]: kernel for kernel in found["kernels"]}


def test_the_host_loops_and_waits_around_the_launches(kernels):
    loop, end = kernels["relax"]["steps"]
    assert (loop["kind"], loop["place"]["line"], end["kind"]) == ("loop", line_of("steps"), "wait")
    fetch, wait, nest = loop["steps"]
    assert not fetch["versions"] and "the bound of 'i'" in wait["text"]
    assert nest["place"]["line"] == line_of("smooth") and nest["versions"][-1]["most_threads"] == 256
    assert [(loop["index"], loop["divided"]) for loop in kernels["relax"]["loops"]] == [
        ("t", False),
        ("i", True),
    ]
    assert [step["kind"] for step in kernels["turn"]["steps"]] == ["launch"]


def test_data_is_traced_to_the_directives_of_callers(kernels):
    data = {variable["name"]: variable for variable in kernels["relax"]["data"]}
    moved = {name: data[name]["moved"] for name in "uvwn"}
    assert moved == {"u": "directives", "v": "implicit", "w": "runtime", "n": "value"}
    assert {directive["place"]["line"] for directive in data["u"]["directives"]} == {line_of("upload")}
    assert [(data[name]["read"], data[name]["written"]) for name in "uv"] == [(True, False), (False, True)]


def test_only_the_uncoalesced_accesses_draw_warnings(kernels):
    def warned(kernel):
        return [(w["place"]["line"], w["text"].split("'")[3]) for w in kernels[kernel]["warnings"]]

    assert warned("relax") == [(line_of("gather"), "w")]
    assert warned("turn") == [(line_of("across"), "a"), (line_of("rows"), "picks")]


def test_a_rule_that_is_turned_off_is_listed_as_refused(kernels):
    assert ("coarsen", "it is turned off") in [(r["rule"], r["text"]) for r in kernels["relax"]["refused"]]


def test_the_text_of_one_kernel(source):
    text = succeed("hicupy", "explain", source, "--kernel", "turn")
    assert "launch tblock(4, 4) thread(16, 16)" in text and "relax" not in text
    assert f"{source}:{line_of('across')}: warning: neighbouring threads, which differ in 'j', write" in text


def test_the_rules_are_listed_and_a_typo_gets_the_nearest():
    assert [line.split()[0] for line in succeed("hicupy", "explain", "--list-rules").splitlines()] == [*RULES]
    for command in (["hicupy", "explain"], ["hicupy-cc"]):
        done = execute(*command, "a.c", "--disable-rule", "stage,vectorize")
        assert done.returncode == 2 and "did you mean 'vectorise'?" in done.stderr
