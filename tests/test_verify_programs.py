"""`verify` on whole programs: files, what cannot repeat, advice, scale, and projects with their own build."""

import json
import shutil
import struct
import threading

import pytest
from support import BACKENDS, execute, succeed
from test_verify import findings_of, with_damage

from hicupy.verify.files import OutputFile, compare_files
from hicupy.verify.progress import Progress

PROGRAM = """#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#define N %(size)s
static float v[N], fixed[N], out[N];
int main(void)
{
    for (int i = 0; i < N; i++) fixed[i] = i %% 7;
    %(before)s
    for (int step = 0; step < %(steps)s; step++) {
        %(each)s
#pragma hicuda kernel work
#pragma hicuda loop_partition
        for (int i = 0; i < %(count)s; i++) %(work)s
#pragma hicuda kernel_end
    }
    %(after)s
}
"""
DEFAULTS = {"size": 64, "before": "", "steps": 1, "each": "", "count": "N", "after": 'printf("%g\\n", v[5]);'}
KEPT = "\n#pragma hicuda global alloc v[*] fixed[*] copyin"
FETCH = "\n#pragma hicuda global copyout v[*]\n"


@pytest.fixture
def write(tmp_path):
    def write(work="v[i] += fixed[i] + 0.5f;", **parts):
        (tmp_path / "program.c").write_text(PROGRAM % (DEFAULTS | parts | {"work": work}))
        return tmp_path / "program.c"

    return write


def test_lines_that_do_not_repeat_are_named_and_left_out(write):
    path = write(after='printf("process %d\\nsame\\n", (int)getpid());')
    findings = findings_of(path)
    assert (findings["passed"], findings["repeatable"], findings["output_lines_compared"]) == (True, False, 1)
    assert "not repeatable: two runs differ in its output, from line 1" in findings["notes"][0]
    findings = findings_of(path, "--ignore", "^process", "--ignore", "never")
    assert (findings["repeatable"], findings["output_lines_compared"], findings["notes"]) == (None, 1, [])


def test_a_line_that_does_not_repeat_hides_no_other_difference(monkeypatch, write):
    after = 'printf("%d\\n%g\\n", (int)getpid(), v[5]);'
    path = write("v[i] += step == 6 ? 1.5f : 1;", steps=7, after=after)
    (fault,) = with_damage(monkeypatch, path, "cpu", "1.5f", "2.5f").faults
    assert fault.kind == "output" and "line 2 of the output is '8.5'" in fault.message


def test_each_run_finds_the_named_files_as_they_were(write, tmp_path):
    after = """FILE *log = fopen("the log", "a"), *data = fopen("data.bin", "wb");
    fprintf(log, "%g\\n", v[5]), fwrite(v, sizeof *v, N, data);"""
    (tmp_path / "the log").write_text("earlier\n")
    named = ["--output-file", "the log", "--output-file", "data.bin:float32"]
    findings = findings_of(path := write(after=after), *named, cwd=tmp_path)
    assert findings["passed"] and findings["files_compared"] == ["the log", "data.bin"]
    assert (tmp_path / "the log").read_text() == "earlier\n5.5\n"
    (tmp_path / "old").write_text("from another day\n")
    for name in ("absent", "old"):
        (fault,) = findings_of(path, "--output-file", name, cwd=tmp_path)["faults"]
        assert f"the sequential program does not write {name}" in fault["message"]
    assert (tmp_path / "old").read_text() == "from another day\n"


def test_input_from_a_file_can_be_read_twice_and_kernels_may_print_beside_a_timing(write, tmp_path):
    before = 'int n = 0, x; while (scanf("%d", &x) == 1) {} rewind(stdin); if (scanf("%d", &n) != 1) abort();'
    work = 'printf("%d\\n", i);'
    path = write(work, before=before, count="n", after='printf("process %d\\n", (int)getpid());')
    (tmp_path / "input").write_text("50 2 3\n")
    findings = json.loads(
        succeed("sh", "-c", 'hicupy verify --json --backend=cpu "$0" <input', path, cwd=tmp_path)
    )
    assert findings["output_lines_compared"] == 50


def test_a_printed_error_may_differ_as_much_as_rounding_moves_it(tmp_path):
    (tmp_path / "pi.c").write_text(
        r"""#include <math.h>
        #include <stdio.h>
        int main(void)
        {
            double sum = 0, h = 1e-5, net = 0;
        #pragma hicuda kernel pi tblock(8) thread(32)
        #pragma hicuda loop_partition over_tblock over_thread reduction(+: sum)
            for (int i = 0; i < 100000; i++) sum += 4 / (1 + (i + .5) * h * (i + .5) * h);
        #pragma hicuda kernel_end
        #pragma hicuda global alloc net copyin
        #pragma hicuda kernel neutral tblock(8) thread(32)
        #pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
            for (int i = 0; i < 4000; i++) {
        #pragma hicuda atomic
                net += (i < 2000 ? 1 : -1) * (1 + .1 * (i % 2000 % 13));
            }
        #pragma hicuda kernel_end
            printf("error %e\n", sum * h - M_PI);
        }"""
    )
    findings = findings_of(tmp_path / "pi.c")
    assert findings["passed"] and "the output magnifies rounding" in findings["notes"][0]
    assert findings["kernels"][1]["largest_error"] > 0


@pytest.mark.parametrize("directive", ["global alloc heap[0:N] copyin", "shape heap[N][N]"])
def test_a_section_past_its_heap_block_stops_the_run(write, directive):
    before = f"float *heap = calloc(N, sizeof *heap);\n#pragma hicuda {directive}"
    (fault,) = findings_of(write("v[i] = heap[i];", before=before))["faults"]
    assert (
        fault["line"] == (13 if "shape" in directive else 10)
        and "'heap' points to a block of 256" in fault["message"]
    )


@pytest.mark.parametrize(
    ("numbers", "expected", "actual", "told"),
    [
        ("", b"sum 1.00000\n", b"sum 1.00001\n", None),
        ("", b"a\nsum 1.0\n", b"a\nsum 3.0\n", "line 2 of f is 'sum 3.0'"),
        ("", b"\0\1\2", b"\0\1\3", "at byte 2, f has 3"),
        ("", b"\0\1\2", b"\0\1", "f has 2 bytes"),
        ("float32", struct.pack("3f", 0, 1, 2), struct.pack("3f", 1e-6, 1, 2.00001), None),
        ("float32", struct.pack("3f", 0, 1, 2), struct.pack("3f", 0, 1.5, 2), "at byte 4, f has 1.5"),
        ("float64", struct.pack("2d", 1, float("nan")), struct.pack("2d", 1, -float("nan")), None),
        ("float64", struct.pack("2d", 1, float("inf")), struct.pack("2d", 1, 1e308), "at byte 8"),
        ("float64", struct.pack("dc", 1, b"a"), struct.pack("dc", 1, b"b"), "the last bytes"),
    ],
)
def test_files_agree_up_to_rounding(tmp_path, numbers, expected, actual, told):
    (tmp_path / "expected").write_bytes(expected)
    (tmp_path / "actual").write_bytes(actual)
    found = compare_files(OutputFile("f", numbers), tmp_path / "expected", tmp_path / "actual", 1e-5, 0, ())
    assert told in found if told else found is None


def test_needless_transfers_draw_advice_and_needed_ones_do_not(write):
    before = f"{KEPT}\n#pragma hicuda global alloc out[*] copyin"
    each = f"\n#pragma hicuda global copyin fixed[*]{FETCH}"
    after = f'{FETCH}#pragma hicuda global copyout out[*]\nprintf("%g %g\\n", v[5], out[5]);'
    findings = findings_of(
        write("out[i] = v[i] += fixed[i];", before=before, steps=10, each=each, after=after)
    )
    advice = {each["variable"]: each["message"] for each in findings["advice"]}
    assert findings["passed"] and advice.keys() == {"fixed", "v", "out"}
    assert "uploaded though it has not changed (10 of 10 times, 2560 bytes)" in advice["fixed"]
    assert "downloaded and no read by the host was seen" in advice["v"]
    assert "no kernel reads what was sent" in advice["out"]
    each = f"if (step) {{{FETCH}fixed[step] += v[step];\n#pragma hicuda global copyin fixed[*]\n}}"
    assert findings_of(write(before=KEPT, steps=10, each=each, after=""))["advice"] == []


def test_copying_out_unwritten_elements_that_nobody_reads_is_a_warning(write):
    path = write("v[i] = i;", before="\n#pragma hicuda global alloc v[*]", count=9, after=FETCH)
    findings = findings_of(path)
    assert findings["passed"] and "v[9], which nothing wrote" in findings["warnings"][0]["message"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_many_launches_of_large_arrays_are_sampled_and_the_last_is_still_watched(write, backend):
    parts = {"size": "(5 << 20)", "before": KEPT, "steps": 10000, "count": 8}
    work = "v[N - 1 - i] += fixed[N - 1 - i];"
    findings = findings_of(write(work, **parts, after=f'{FETCH}printf("%g\\n", v[N - 1]);'), backend=backend)
    (kernel,) = findings["kernels"]
    assert findings["passed"] and kernel["launches"] == 10000 and 4 <= kernel["replayed"] < 14
    assert any("'v' is large" in text for text in findings["sampling"])
    assert any(f"{kernel['checked']} their threads" in text for text in findings["sampling"])
    path = write(work, **parts, each="if (step == 9999) fixed[N - 2] = 1;", after="")
    (fault,) = findings_of(path, backend=backend)["faults"]
    assert (fault["kind"], fault["variable"], fault["launch"]) == ("stale-device", "fixed", 10000)


def test_a_race_that_comes_only_in_a_later_launch_is_found(write):
    (fault,) = findings_of(write("v[step == 22 ? 0 : i] += fixed[i];", steps=30))["faults"]
    assert (fault["kind"], fault["launch"], fault["index"]) == ("race", 23, [0])
    assert [access["iterations"] for access in fault["accesses"]] == [[["i", 0]], [["i", 1]]]


def test_a_region_that_is_also_an_openmp_loop_counts_as_the_device(write):
    path = write(size=20000, before=KEPT, steps=3, after=f'{FETCH}printf("%g\\n", v[N - 1]);')
    path.write_text(
        path.read_text().replace("loop_partition\n", "loop_partition\n#pragma omp parallel for\n")
    )
    assert findings_of(path, "-fopenmp", OMP_NUM_THREADS="3")["passed"]


def test_a_long_run_says_what_it_is_doing(monkeypatch, capsys):
    monkeypatch.setattr("hicupy.verify.progress._LOG_SECONDS", 0.001)
    asked = threading.Event()
    with Progress() as progress:
        progress.doing = lambda: asked.set() or "replaying 3 launch(es)"
        asked.wait()
    assert "s: replaying 3 launch(es)\n" in capsys.readouterr().err


MAKEFILE = """simulate: main.o src/step.o libscale.a foreign.o
\t$(CC) -o $@ main.o src/step.o foreign.o -L. -lscale
src/step.o: src/step.c
\tcd src && $(CC) $(CFLAGS) -O2 -c step.c
libscale.a: scale.o unused.o
\tar rc $@ $^
foreign.o: foreign.c
\tcc -c $<
"""
PROJECT = {
    "main.c": "#include <stdio.h>\nvoid step(float *, int); int size(void);\nfloat v[500];\n"
    'int main(void) { step(v, size());\nprintf("%g\\n", v[9]); }\n',
    "src/step.c": "float scale(int);\nvoid step(float *v, int n) {\n"
    "#pragma hicuda global alloc v[0:n-1] copyin\n#pragma hicuda kernel step\n"
    "#pragma hicuda loop_partition\nfor (int i = 0; i < n; i++) v[i] += scale(i);\n"
    "#pragma hicuda kernel_end\n#ifndef FORGET\n#pragma hicuda global copyout v[0:n-1]\n#endif\n}\n",
    "scale.c": "float scale(int i) { return i * 0.5f; }\n",
    "unused.c": "int main(void) { return 3; }\n",
    "foreign.c": "int size(void) { return 500; }\n",
}


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("backend", BACKENDS)
def test_verify_and_tune_take_a_built_program(tmp_path, backend):
    (folder := tmp_path / "a project").mkdir()
    for name, text in (PROJECT | {"Makefile": MAKEFILE}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    program, make = folder / "simulate", ["make", "-C", folder, f"CC=hicupy-cc --verify --backend={backend}"]
    succeed(*make)
    assert succeed(program) == "4.5\n"
    findings = findings_of(program, backend=backend, cwd=tmp_path)
    assert findings["passed"] and findings["kernels"][0]["values_compared"] == 499
    tuner = "cpu" if backend == "opencl" else backend
    tuned = json.loads(succeed("hicupy", "tune", "--json", "--budget=30", "--backend", tuner, program))
    assert [kernel["name"] for kernel in tuned["kernels"]] == ["step"] and tuned["kernels"][0]["launches"]
    assert all(path == str(folder / "src/hicupy.tuning") for path in tuned["written"])

    (folder / "src/step.o").unlink()
    succeed(*make, "CFLAGS=-DFORGET")
    (fault,) = findings_of(program, backend=backend, cwd=tmp_path)["faults"]
    assert (fault["file"], fault["line"], fault["kind"], fault["fix"]["file"]) == (
        "main.c",
        5,
        "stale-host",
        "step.c",
    )


def test_a_program_built_without_its_sources_is_refused(tmp_path):
    done = execute("hicupy", "verify", shutil.which("ar"))
    assert done.returncode == 2 and "make CC='hicupy-cc --verify'" in done.stderr
    done = execute("hicupy", "verify", tmp_path / "absent")
    assert done.returncode == 2 and "no such file" in done.stderr
