"""`hicupy verify` fails on kernels known to be wrong, says where, and passes only what it compared."""

import json
from functools import partial

import pytest
from support import BACKENDS, TESTS, execute

from hicupy import compiler
from hicupy.backends.device_file import DeviceFile
from hicupy.backends.opencl import device_file as opencl_file
from hicupy.backends.targets import Target
from hicupy.frontend.preprocess import preprocess
from hicupy.verify.session import Settings, verify

PROGRAM = """#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
struct cell { char tag; float weight[2]; unsigned flag : 3; } cells[4][6];
float v[100];
int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 4;
    %(before)s
#pragma hicuda global alloc cells[*][*] v[*] copyin
    for (int pass = 0; pass < %(passes)s; pass++) {
#pragma hicuda kernel fill tblock(2) thread(4)
#pragma hicuda loop_partition over_tblock over_thread
        for (int r = 0; r < n; r++) %(work)s
#pragma hicuda kernel_end
    }
#pragma hicuda global copyout %(fetched)s
    %(after)s
    return 0;
}
"""
RENDERERS = {module: module.render_device_file for module in (compiler, opencl_file)}
DEFAULTS = {
    "before": "",
    "passes": "1",
    "work": "for (int c = 0; c < 6; c++) cells[r][c].weight[1] += r * 1024.5f + c, cells[r][c].flag = c;",
    "fetched": "cells[*][*] v[*]",
    "after": 'printf("%.3f\\n", cells[3][5].weight[1]);',
}


@pytest.fixture
def write(tmp_path):
    def write(**parts):
        (tmp_path / "program.c").write_text(PROGRAM % (DEFAULTS | parts))
        return tmp_path / "program.c"

    return write


def findings_of(path, *options, backend="cpu", **how):
    done = execute("hicupy", "verify", "--json", "--backend", backend, path, *options, **how)
    findings = json.loads(done.stdout)
    assert done.returncode == (0 if findings["passed"] else 1)
    return findings


def with_damage(monkeypatch, path, backend, right, wrong, **settings):
    """Verify as if the compiler had printed `wrong` in place of `right`."""

    def damaged(render, kernels):
        made = render(kernels)
        assert right in made.text
        return DeviceFile(made.text.replace(right, wrong), made.function_names)

    for module, render in RENDERERS.items():
        monkeypatch.setattr(module, "render_device_file", partial(damaged, render))
    source = preprocess(str(path), ("cc",), [], [])
    return verify([source], lambda: Target(backend), Settings([], [], **settings), backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_mismatch_gives_the_place_both_values_and_the_count(monkeypatch, write, backend):
    findings = with_damage(monkeypatch, write(), backend, "1024.5f + c", "1024.5f + c + (r > 1 && c == 3)")
    (fault,) = findings.faults
    assert (fault.line, fault.kernel, fault.variable, fault.index) == (12, "fill", "cells", [2, 3])
    assert (fault.expected, fault.actual, fault.differing) == ("2052", "2053", 2)
    assert "cells[2][3].weight[1] is 2053 on the device and 2052 in the sequential program" in fault.message


@pytest.mark.parametrize(
    ("right", "wrong", "told"),
    [
        (".flag = c", ".flag = c & 3", "cells[0][4].flag is 0"),
        (".flag = c", ".flag = c, cells[r][c].tag = r == 3", "cells[3][0].tag is 1"),
        ("c < 6", "c < 5", "cells[0][5].weight[1] is 0"),
        ("1024.5f", "(r == 2 ? NAN : 1024.5f)", "cells[2][0].weight[1] is nan"),
        ("1024.5f", "1024.6f", "cells[1][0].weight[1] is 1024.59998"),
        (
            "cells[r][c].flag",
            "cells[r + (1L << 44)][c].flag",
            "kernel 'fill' failed: an illegal memory access",
        ),
    ],
)
def test_wrong_kernels_fail(monkeypatch, write, right, wrong, told):
    (fault,) = with_damage(monkeypatch, write(), "cpu", right, wrong).faults
    assert told in fault.message


def test_rounding_passes_until_the_tolerance_is_tightened(monkeypatch, write):
    damage = (write(), "cpu", "1024.5f", "1024.5001f")
    assert with_damage(monkeypatch, *damage).passed
    assert not with_damage(monkeypatch, *damage, rtol=0, atol=0).passed


def test_a_missing_copyout_that_only_the_library_reads_shows_in_the_output(write):
    work = "cells[r][0].tag = 'a';"
    (fault,) = findings_of(write(work=work, fetched="v[*]", after='printf("<%.1s>", &cells[1][0].tag);'))[
        "faults"
    ]
    assert "line 1 of the output is '<>', and the sequential program prints '<a>'" in fault["message"]


@pytest.mark.parametrize("parts", [{"passes": "0"}, {"work": "v[r] = 0;", "after": ""}])
def test_nothing_compared_is_a_failure(write, parts):
    (fault,) = findings_of(write(**parts))["faults"]
    assert "nothing was compared" in fault["message"]


def test_a_program_without_kernels_is_a_failure(tmp_path):
    (tmp_path / "plain.c").write_text("int main(void) { return 0; }\n")
    assert "nothing was compared" in findings_of(tmp_path / "plain.c")["faults"][0]["message"]


def test_a_stop_is_a_failure_though_both_programs_make_it():
    (fault,) = findings_of(TESTS / "stops/copyout_after_free.c")["faults"]
    assert fault["line"] == 14 and "'readings' has no device copy" in fault["message"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_both_programs_get_the_input_and_later_launches_are_sampled(write, backend):
    path = write(before='if (scanf("%f", &cells[3][5].weight[1]) != 1) abort();', passes="40")
    findings = findings_of(path, "--", "4", backend=backend, stdin="2.5\n")
    (kernel,) = findings["kernels"]
    assert findings["passed"] and findings["output_lines_compared"] == 1
    assert (kernel["launches"], kernel["replayed"]) == (40, 7)
    assert ("PyCUDA" in findings["replayed_by"]) == (backend == "cuda") and findings["device"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_cancellation_after_a_fused_multiply_add_is_no_fault(backend):
    assert findings_of(TESTS / "programs/real_c/contraction_off.c", backend=backend)["passed"]
