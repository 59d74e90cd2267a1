"""Each rule keeps a kernel's results. To add a case, add a C file to `rules/`.

`// applied: RULE`, `// refused: RULE` and `// warning: RULE` mark the line that a decision names, and
`// runs: VERSION...` on a kernel's line lists versions that the program must launch.
"""

import json
import re

import pytest
from support import BACKENDS, TESTS, cases, needs_nvcc, succeed

from hicupy.compiler import translate
from hicupy.frontend.preprocess import preprocess
from hicupy.ir.decisions import RULES
from hicupy.ir.directives import Barrier
from hicupy.ir.traverse import contains

CASES = cases("rules/*.c")
# Without this rule, the smallest sizes take the versions that are meant for large ones.
EVERY_SIZE = "--disable-rule=fill-device"


def marks(case, word):
    lines = enumerate(case.text.splitlines(), start=1)
    return {
        (n, name)
        for n, line in lines
        for found in re.findall(rf"// {word}: ([\w -]+)", line)
        for name in found.split()
    }


def run(case, backend, folder, *flags):
    """Returns the output, and the versions that each kernel launched."""
    succeed("hicupy", "cc", "--backend", backend, *flags, *case.inputs, "-o", folder / "program")
    output = succeed(folder / "program", HICUPY_PROFILE=str(folder / "profile.json"))
    kernels = json.loads((folder / "profile.json").read_text())["kernels"]
    return output, {(kernel["name"], name.split("_")[1]) for kernel in kernels for name in kernel["versions"]}


@pytest.mark.parametrize("case", CASES)
def test_the_marked_rules_decide(case):
    kernels = translate([preprocess(str(case.sources[0]), ("cc",), [], case.inputs[1:])]).kernels
    for outcome in ("applied", "refused", "warning"):
        made = {(d.span.line, d.rule) for kernel in kernels for d in kernel.decisions if d.outcome == outcome}
        assert marks(case, outcome) <= made


def test_every_rule_has_a_case():
    marked = {rule for case in CASES for _, rule in marks(case.values[0], "applied")}
    assert marked | {"fill-device"} == set(RULES)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", CASES)
def test_optimised_and_unoptimised_kernels_print_the_sequential_output(case, backend, tmp_path):
    case.require_support(backend)
    expected, lines = case.expected_output(tmp_path), case.text.splitlines()
    output, launched = run(case, backend, tmp_path, EVERY_SIZE)
    assert output == expected
    assert {
        (re.search(r"kernel (\w+)", lines[n - 1])[1], name) for n, name in marks(case, "runs")
    } <= launched
    output, launched = run(case, backend, tmp_path, "--disable-rule=all")
    assert output == expected
    assert {name for _, name in launched} <= {"plain", "serial"}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("name", "rules"),
    [("tiles", "double-buffer,register-tile,restrict"), ("teams", "shuffle,privatise,vectorise")],
)
def test_rules_work_without_their_companions(name, rules, backend, tmp_path):
    (case,) = cases(f"rules/{name}.c")[0].values
    output, _ = run(case, backend, tmp_path, EVERY_SIZE, f"--disable-rule={rules}")
    assert output == case.expected_output(tmp_path)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_number_of_columns_chooses_the_version(backend, tmp_path):
    (case,) = cases("rules/sizes/columns.c")[0].values
    output, _ = run(case, backend, tmp_path)
    assert output == case.expected_output(tmp_path)
    kernels = json.loads((tmp_path / "profile.json").read_text())["kernels"]
    launched = {name for kernel in kernels for name in kernel["versions"]}
    if backend != "opencl":  # the sizes suit as many processors as a large GPU has
        assert {"1_strips", "2_strips", "3_strips", "4_strips", "5_strips", "4_transposed"} <= launched


@pytest.mark.parametrize("depth", [64, 96])
def test_spare_threads_load_nothing_where_a_tuned_depth_does_not_divide_them(depth, tmp_path):
    (tmp_path / "weighted.c").write_text(
        """
        float a[500][37], weight[500], sums[500][37];
        int main(void)
        {
            for (int i = 0; i < 500; i++) weight[i] = i % 7, a[i][i % 37] = 1;
        #pragma hicuda kernel weighted
        #pragma hicuda loop_partition
            for (int j = 0; j < 37; j++) {
                float sum = 0;
                for (int i = 0; i < 500; i++) sums[i][j] = sum += weight[i] * a[i][j];
            }
        #pragma hicuda kernel_end
            return sums[499][36] == 0;
        }
        """
    )
    knob = f"1.narrow-strips 16 1 {depth} 16"
    (tmp_path / "hicupy.tuning").write_text(f"hicupy tuning 1\nkernel weighted\n  knob {knob}\n")
    explained = " ".join(succeed("hicupy", "explain", "weighted.c", cwd=tmp_path).split())
    assert knob in explained
    assert "PASSED" in succeed("hicupy", "verify", "--backend=cpu", "weighted.c", cwd=tmp_path)


@needs_nvcc
def test_nvcc_accepts_optimised_kernels(tmp_path):
    succeed(
        "hicupy",
        "cc",
        "--backend=cuda",
        "--arch=sm_90",
        "-c",
        TESTS / "rules/teams.c",
        "-o",
        tmp_path / "teams.o",
    )
    assert b".nv_fatbin" in (tmp_path / "teams.o").read_bytes()


def test_repeating_groups_wait_where_arguments_may_overlap():
    """A warp's shuffles hold no barrier. The cpu back end's stand-in does, so it cannot show the race."""
    source = preprocess(str(TESTS / "rules/teams.c"), ("cc",), [], [])
    kernels = {kernel.name: kernel for kernel in translate([source]).kernels}
    assert contains(kernels["repeating_groups"].stages[0].body, Barrier)


def test_the_group_for_sparse_rows_goes_by_their_mean_length(tmp_path):
    source = tmp_path / "sparse.c"
    source.write_text(
        """
        void sum_rows(int n, const int *start, const double *values, double *sums)
        {
        #pragma hicuda kernel rows
        #pragma hicuda loop_partition
            for (int row = 0; row < n; row++) {
                double sum = 0;
        #pragma hicuda loop_partition reduction(+: sum)
                for (int e = start[row]; e < start[row + 1]; e++) sum += values[e];
                sums[row] = sum;
            }
        #pragma hicuda kernel_end
        }
        """
    )
    (generated,) = translate([preprocess(str(source), ("cc",), [], [])]).generate()
    assert re.search(r"group_size = .*hicupy_copy_bytes\(region, \d\) / 8", generated.host)


@pytest.mark.parametrize(("place", "jammed"), [("j", True), ("j % 4", False)])
def test_only_a_sum_for_each_column_is_jammed(place, jammed, tmp_path):
    """A section of a few elements must get the same bits on every run, which atomics would not give."""
    source = tmp_path / "sums.c"
    source.write_text(
        f"""
        void sum(int m, int n, const float *a, float *rows, float *sums)
        {{
        #pragma hicuda kernel sum
        #pragma hicuda loop_partition reduction(+: sums[0:{"n-1" if jammed else "3"}])
            for (int i = 0; i < m; i++) {{
                float total = 0;
        #pragma hicuda loop_partition reduction(+: total)
                for (int j = 0; j < n; j++) total += a[i * n + j], sums[{place}] += a[i * n + j];
                rows[i] = total;
            }}
        #pragma hicuda kernel_end
        }}
        """
    )
    (kernel,) = translate([preprocess(str(source), ("cc",), [], [])]).kernels
    assert any(decision.rule == "jam" for decision in kernel.decisions) == jammed


@pytest.mark.parametrize("name", ["sizes/columns", "combine", "passes"])
def test_opencl_has_the_helpers_of_every_version(name, tmp_path):
    succeed("hicupy", "translate", "--backend=opencl", TESTS / f"rules/{name}.c", "-o", tmp_path / "out")
    assert any("_strips" in path.read_text() for path in (tmp_path / "out").glob("*.cl"))
