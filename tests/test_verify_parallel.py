"""`verify` allows for the order of atomics and the rounding of reductions, and for nothing more."""

import pytest
from support import BACKENDS, TESTS
from test_verify import findings_of, with_damage

QUEUES = TESTS / "programs/parallel/atomic_queues.c"
SUMS = """#include <math.h>
#include <stdio.h>
#define N 3000000
static float tenths[N], wave[N], rows[2], other[8];
int main(void)
{
    float biased = 0, cancelled = 0;
    for (int i = 0; i < N; i++) tenths[i] = 0.1f, wave[i] = sinf(i * (8 * M_PI / N));
#pragma hicuda kernel sums tblock(16) thread(64)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: biased, cancelled)
    for (int i = 0; i < N; i++) {
        biased += tenths[i];
        cancelled += wave[i];
        if (i < 8) other[i] = i + 0.25f;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel rows tblock(2) thread(64)
#pragma hicuda loop_partition over_tblock
    for (int r = 0; r < 2; r++) {
        float sum = 0;
#pragma hicuda loop_partition over_thread reduction(+: sum)
        for (int i = r; i < N; i++) sum += tenths[i];
        rows[r] = sum / N;
    }
#pragma hicuda kernel_end
    printf("%f %f %f\\n", biased, cancelled, rows[1]);
}
"""
PRINTED_QUEUE = """#include <stdio.h>
int main(void)
{
    int queue[200], length = 0;
#pragma hicuda global alloc queue[*] length copyin length
#pragma hicuda kernel select tblock(3) thread(8)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 200; i += 2) {
        int slot;
#pragma hicuda atomic
        slot = length++;
        queue[slot] = i;
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout queue[*] %s
    for (int i = 0; i < length; i++) printf("%%d\\n", queue[i]);
}
"""


@pytest.mark.parametrize("backend", BACKENDS)
def test_wrong_counts_and_contents_fail_beside_unordered_results(monkeypatch, backend):
    findings = with_damage(monkeypatch, QUEUES, backend, "i * 7 % 300", "i * 7 % 299")
    assert {fault.variable for fault in findings.faults} == {"seen", "found", "frontier"}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("fetched", "passes"), [("length", True), ("", False)])
def test_a_printed_queue_may_come_in_any_order(tmp_path, backend, fetched, passes):
    (path := tmp_path / "queue.c").write_text(PRINTED_QUEUE % fetched)
    findings = findings_of(path, backend=backend)
    assert findings["passed"] == passes
    assert backend != "cpu" or any("compared sorted" in note for note in findings["notes"])


@pytest.mark.parametrize("backend", BACKENDS)
def test_long_sums_get_the_error_of_the_sequential_sum_and_other_results_do_not(
    monkeypatch, tmp_path, backend
):
    (path := tmp_path / "sums.c").write_text(SUMS)
    assert findings_of(path, "-lm", backend=backend)["passed"]
    path.write_text(SUMS.replace("sinf(i * (8 * M_PI / N))", "i % 2 ? 0.3f : -0.3f").replace("0.1f", "1.0f"))
    findings = with_damage(monkeypatch, path, backend, "+= tenths[i]", "+= tenths[i] * 1.01f")
    assert {fault.variable for fault in findings.faults} == {"biased", "rows"}
