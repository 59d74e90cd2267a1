"""Rounding may change how long a solver runs. That passes only as far as the sequential program shows it."""

import re
import shlex

import pytest
from test_verify import findings_of, with_damage

# The sequential sum of 0.1f falls short, so that program takes more rounds to pass the limit.
SOLVER = r"""#include <stdio.h>
float scale[4];
int main(void)
{
    int round = 0;
    for (float total = 0; total < 11479.5f; round++) {
        float sum = 0;
#pragma hicuda kernel measure tblock(4) thread(32)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: sum)
        for (int i = 0; i < 10000; i++) sum += 0.1f;
#pragma hicuda kernel_end
#pragma hicuda kernel advance
#pragma hicuda loop_partition
        for (int i = 0; i < 4; i++) scale[i] = !i && round == 6 ? 1.25f : 1;
#pragma hicuda kernel_end
        total += sum * scale[0] + 20.9f;
        printf("round %d\n", round);
    }
    printf("%d rounds\nscale %f\n", round, scale[1]);
}
"""


@pytest.fixture
def solver(tmp_path):
    (path := tmp_path / "solver.c").write_text(SOLVER)
    return path


def test_a_count_of_iterations_may_differ_as_it_does_with_wider_sums(solver):
    findings = findings_of(solver)
    assert findings["passed"] and findings["output_lines_compared"] == 13
    assert "rounding changes the number of lines" in findings["notes"][0]


def test_a_wrong_launch_that_ends_the_loop_early_fails_with_a_way_out(monkeypatch, solver):
    damage = (monkeypatch, solver, "cpu", "1.25f", "6.25f")
    (fault,) = with_damage(*damage).faults
    assert "kernel 'measure' is launched 7 times, and 12 times in the sequential program" in fault.message
    patterns = shlex.split(fault.message[fault.message.index("--ignore") :])[1::2]
    findings = with_damage(*damage, ignore=list(map(re.compile, patterns)))
    assert findings.passed and findings.output_lines_compared == 1


def test_a_wrong_result_fails_beside_a_count_that_may_differ(monkeypatch, solver):
    (fault,) = with_damage(
        monkeypatch, solver, "cpu", "!i && round == 6", "(i ? round > 8 : round == 6)"
    ).faults
    assert fault.kind == "output" and "scale" in fault.message


# The rows near the start do not cancel, and are most of the total.
LAPLACIAN = r"""#include <stdio.h>
float x[1004], y[1000];
int main(void)
{
    const float weights[5] = {-1, -1, 4, -1, -1};
    for (int i = 0; i < 1004; i++) x[i] = 100 + i * 37 % 11 * 0.0013f + (i < 100) * (i % 2) * 50;
#pragma hicuda kernel rows tblock(4) thread(4, 8)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 1000; i++) {
        float sum = 0;
#pragma hicuda loop_partition over_thread reduction(+: sum)
        for (int k = 0; k < 5; k++) sum += weights[k] * x[i + k];
        y[i] = sum * 1000 + (i == 500) * 0.25f;
    }
#pragma hicuda kernel_end
    printf("%.0f\n", y[0]);
}
"""


def test_rows_that_cancel_beside_rows_that_do_not_have_the_error_of_their_terms(monkeypatch, tmp_path):
    (path := tmp_path / "laplacian.c").write_text(LAPLACIAN)
    assert findings_of(path)["passed"]
    (fault,) = with_damage(monkeypatch, path, "cpu", "0.25f", "5.25f").faults
    assert fault.kind == "wrong-value" and "y[500]" in fault.message
