"""`verify` allows for the drift of a long atomic sum, which the optimiser makes a more exact reduction."""

import pytest
from test_verify import findings_of, with_damage

SUMS = """#define N 1000000
static float terms[N], sum, bins[50000], mean[1];
int main(void)
{
    for (int i = 0; i < N; i++) terms[i] = %s;
#pragma hicuda global alloc sum copyin
#pragma hicuda kernel sums
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
#pragma hicuda atomic
        %s;
#pragma hicuda atomic
        bins[i %% 4 ? 7 : i %% 50000] -= terms[i] * 2;
    }
    mean[0] = sum / N;
#pragma hicuda kernel_end
    return mean[0] == 0;
}
"""


@pytest.mark.parametrize(
    "update", ["sum = terms[i] + sum", "((sum) += (terms[i]))", "{ (sum) = ((sum) - (-terms[i])); }"]
)
def test_a_drifting_sum_passes(tmp_path, update):
    (path := tmp_path / "sums.c").write_text(SUMS % ("0.1f", update))
    assert findings_of(path, "--disable-rule=fill-device")["passed"]


@pytest.mark.parametrize("update", ["sum++", "--(sum)"])
def test_a_count_that_stalls_passes(tmp_path, update):
    start = "-0x1p24f" if "--" in update else "0x1p24f"
    (path := tmp_path / "sums.c").write_text((SUMS % ("1", update)).replace("sum,", f"sum = {start},"))
    assert findings_of(path, "--disable-rule=fill-device")["passed"]


def test_an_exact_sum_gets_no_allowance(monkeypatch, tmp_path):
    (path := tmp_path / "sums.c").write_text(SUMS % ("1", "sum += terms[i]"))
    findings = with_damage(monkeypatch, path, "cpu", "/ 1000000", "/ 1010000")
    assert {fault.variable for fault in findings.faults} == {"mean"}
