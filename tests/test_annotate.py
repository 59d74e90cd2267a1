"""`hicupy annotate` adds whole lines of directives where they pay, and says why it leaves a loop."""

import json
import re
import shutil
import subprocess

import pytest
from support import ROOT, execute, needs_gpu, succeed

from hicupy.annotate.result import annotate
from hicupy.frontend.preprocess import preprocess

SEQUENTIAL = ROOT / "benchmarks/kernels/sequential"
BENCHMARKS = sorted(SEQUENTIAL.glob("*.c"))
DIRECTIVE = re.compile(rb"#pragma hicuda [\w ]+(?:\r\n|\r|\n)")

# `// kernel` and `// end` mark the lines that directives must precede and follow.
PROGRAM = """\
#include <stdio.h>
#include <stdlib.h>
#define N 4000
#define EACH(index, count) for (int index = 0; index < (count); index++)

static float a[N], b[N], tiny[8];
int unseen(int);

static void step(float *to, const float *from, int n)
{
    for (int i = 1; i < n - 1; i++) to[i] = (from[i - 1] + from[i + 1]) / 2;
}

static void alone(float *v, int n)
{
    /* caf\xe9 */
    EACH(i, // kernel
         n) v[i] *= 2; /* a comment that
    goes on */ // end
}

static void only_small(float *v, int n)
{
    for (int i = 0; i < n; i++) v[i] += 1; // left: too small
}

static int crowded(float *v, int n)
{
    if (!v) return 0;
    n /= 2; for (int i = 0; i < n; i++) v[i] += 1; // left: a line of its own
    return n;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 8; i++) tiny[i] = i; // left: too small
    for (int i = 0; i < N; i++) a[i] = rand() % 9; // left: 'rand'
    for (int i = 1; i < N; i++) a[i] -= a[i - 1] / 2; // left: 'a[i]' on line 38 may write what 'a[i - 1]'
    only_small(tiny, 8);
    for (int t = 0; t < 20; t++) { // kernel
        step(b, a, N);
        step(a, b, N);
        if (t % 10 == 0) fprintf(stdout, "%.3f\\n", a[t + 1]);
    } // end
    if (argc > 5) return 1;
    alone(b, N);
    if (argc > 6) return crowded(a, N * argc);
    return printf("%.3f %.3f %g\\n", a[9], b[9], tiny[7]) < 0;
}"""


def annotated(path):
    return annotate(preprocess(str(path), ("cc",), [], []))


def expected_from(text, end):
    rows = []
    for row in text.split("\n"):
        rows += ["#pragma hicuda kernel NAME auto"] * row.endswith("// kernel") + [row]
        rows += ["#pragma hicuda kernel_end"] * row.endswith("// end")
    return end.join(rows).encode("latin-1")


@pytest.mark.parametrize(("mark", "end"), [(b"", "\n"), (b"\xef\xbb\xbf", "\r\n")], ids=["plain", "windows"])
def test_adds_only_the_marked_directives(mark, end, tmp_path):
    (source := tmp_path / "my program.c").write_bytes(mark + PROGRAM.replace("\n", end).encode("latin-1"))
    result = annotated(source)
    assert re.sub(rb"kernel \w+ auto", b"kernel NAME auto", result.after) == mark + expected_from(
        PROGRAM, end
    )
    for number, row in enumerate(PROGRAM.split("\n"), start=1):
        if reason := re.search("// left: (.*)", row):
            assert any(f":{number}: note: this loop stays" in n and reason[1] in n for n in result.notes), row
    source.write_bytes(result.after)
    assert annotated(source).after == result.after


def test_a_time_loop_moves_each_array_once(tmp_path):
    (source := tmp_path / "program.c").write_bytes(PROGRAM.encode("latin-1"))
    succeed("cc", source, "-o", tmp_path / "plain")
    source.chmod(0o640)
    assert succeed("hicupy", "annotate", source, "-o", source) == ""
    assert source.stat().st_mode & 0o777 == 0o640
    output = succeed("hicupy", "run", "--backend=cpu", source, HICUPY_PROFILE=str(tmp_path / "profile.json"))
    assert output == succeed(tmp_path / "plain")
    profile = json.loads((tmp_path / "profile.json").read_text())
    assert {kernel["name"]: kernel["launches"] for kernel in profile["kernels"]} == {"step": 40, "alone": 1}
    assert max(profile["bytes_to_device"], profile["bytes_to_host"]) < 4.1 * 4000 * 4


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
def test_the_diff_makes_the_annotated_file(tmp_path):
    (source := tmp_path / "program.c").write_bytes(before := PROGRAM.replace("\n", "\r\n").encode("latin-1"))
    command = ["hicupy", "annotate", "program.c", "--diff", "-o", "out.c"]
    diff = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert source.read_bytes() == before
    subprocess.run(["patch", "--binary", "-p0"], cwd=tmp_path, input=diff, capture_output=True, check=True)
    assert source.read_bytes() == (tmp_path / "out.c").read_bytes() != before


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("for (int i = 0; i < n; i++) v[i] = unseen(i);", "'unseen'"),
        ("for (int i = 0; i < n; i++) if (v[i]) return;", "'return'"),
        ("for (int i = 0; i < n; i++) v[i] = w[(int)(v[i] = i)];", "extent of 'w'"),
        ("#pragma hicuda global alloc w[0:n]\nfor (int i = 0; i < n; i++) v[i] = 1;", "directives move data"),
        ("#ifndef A\nfor (int i = 0; i < n; i++)\n#endif\nv[n > 0 ? i : 0] = 1;", "a line of its own"),
        ("#line 70\nfor (int i = 0; i < n; i++) v[i] = 1;", "a line of its own"),
    ],
)
def test_leaves_what_it_cannot_annotate(body, reason, tmp_path):
    text = f"int unseen(int);\nvoid f(int n, float *v, float *w)\n{{\n{body}\n}}\n"
    (source := tmp_path / "library.c").write_text(text)
    result = annotated(source)
    assert result.after == result.before and reason in result.notes[0]


@pytest.mark.parametrize("flags", [[], ["-fopenmp"]])
def test_each_loop_keeps_its_pragma_and_regions_neither_nest_nor_hide_a_loop(flags, tmp_path):
    text = """#include <stdio.h>
        #define ZERO(v) for (int i = 0; i < 99999; i++) v[i] = 0;
        float a[99999], b[99999];
        void noisy(void)
        {
            puts("again");
        #ifdef _OPENMP // kernel
        #pragma omp parallel for
        #endif
            for (int i = 0; i < 99999; i++) b[i] += a[i] + 1; // end
        }
        void run(void (*step)(void))
        {
            for (int t = 0; t < 9; t++) {
                step();
                ZERO(a); // kernel
                for (int i = 0; i < 99999; i++) a[i] += b[i]; // end
            }
        }
        void (*chosen)(void) = noisy;
        """
    (source := tmp_path / "program.c").write_text(text)
    result = annotate(preprocess(str(source), ("cc",), [], flags))
    assert re.sub(rb"kernel \w+ auto", b"kernel NAME auto", result.after) == expected_from(text, "\n")


def test_bad_input_changes_no_file(tmp_path):
    (source := tmp_path / "broken.c").write_text("int main(void) { return x; }\n")
    (output := tmp_path / "kept.c").write_text("kept")
    done = execute("hicupy", "annotate", source, "-o", output)
    assert (done.returncode, output.read_text()) == (1, "kept") and "broken.c:1" in done.stderr
    good = SEQUENTIAL / "gemm.c"
    assert execute("hicupy", "annotate", good, SEQUENTIAL / "lu.c").returncode == 2
    assert execute("hicupy", "annotate", good, "-o", tmp_path / "no/folder.c").returncode == 2


@pytest.mark.parametrize("source", BENCHMARKS, ids=lambda path: path.stem)
def test_each_benchmark_gets_one_region(source):
    result = annotated(source)
    assert DIRECTIVE.sub(b"", result.after) == result.before and len(DIRECTIVE.findall(result.after)) == 2


@pytest.mark.parametrize(
    ("source", "backend"),
    [
        pytest.param(SEQUENTIAL / "cholesky.c", "cpu", id="cholesky-cpu"),
        *(pytest.param(path, "cuda", id=f"{path.stem}-cuda", marks=needs_gpu) for path in BENCHMARKS),
    ],
)
def test_annotated_benchmarks_pass_verify(source, backend, tmp_path):
    (copy := tmp_path / source.name).write_bytes(annotated(source).after)
    assert "PASSED" in succeed("hicupy", "verify", "--backend", backend, "-I", SEQUENTIAL, copy)
