"""hicupy-cc takes what gcc takes, and fails cleanly."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from building import LAST_SQUARE, SQUARES, TOTAL, edit, enter_project
from support import execute, succeed


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    enter_project(tmp_path, monkeypatch)


def prints(*arguments, **options):
    done = execute("hicupy-cc", *arguments, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return succeed("./a.out")


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "flags",
    [
        "-std=c89 -pedantic-errors -Wall -Wextra -Werror -pipe",
        "-O3 -march=native -g3 -fopenmp -pthread -fvisibility=hidden -D_FORTIFY_SOURCE=2 -P -C",
    ],
)
def test_host_flags(flags):
    assert prints(*flags.split(), "squares.c") == LAST_SQUARE


def test_openmp_threads_run_beside_kernels():
    counting = "i = 0;\n#pragma omp parallel num_threads(3) reduction(+ : i)\ni++;\na[N - 1] += i;\nprintf"
    edit(Path("squares.c"), "printf", counting)
    assert prints("-fopenmp", "squares.c") == "1524\n"


def test_debug_information_names_the_users_lines():
    succeed("hicupy-cc", "-g", "-c", "squares.c")
    listing = succeed("objdump", "--dwarf=decodedline", "squares.o")
    lines = {row.split()[1] for row in listing.splitlines() if row.startswith("squares.c ")}
    assert {"8", "10"} <= lines  # in the kernel, and on the host


def test_same_source_gives_the_same_object():
    for name in ("one.o", "two.o"):
        succeed("hicupy-cc", "-g", "-c", "tax.c", "-o", name)
    assert Path("one.o").read_bytes() == Path("two.o").read_bytes()


@pytest.mark.parametrize(("stage", "between"), [("-E", "squares.i"), ("-S", "squares.s")])
def test_compiles_in_stages(stage, between):
    succeed("hicupy-cc", stage, "squares.c", "-o", between)
    Path("squares.c").unlink()
    succeed("hicupy-cc", "-c", between)
    assert prints("squares.o") == LAST_SQUARE


@pytest.mark.parametrize("source", ["main.c", "price.c"])
@pytest.mark.parametrize(
    ("flags", "written"),
    [("-c -MMD -MP -o out/x.y.o", "out/x.y.d"), ("-c -MMD -MF deps -MT it", "deps"), ("-MM -o deps", "deps")],
)
def test_dependencies_are_gccs(source, flags, written):
    Path("out").mkdir()
    succeed("cc", *flags.split(), source)
    expected = Path(written).read_text()
    Path(written).unlink()
    succeed("hicupy-cc", *flags.split(), source)
    assert Path(written).read_text() == expected


def test_dependencies_of_a_whole_program():
    succeed("hicupy-cc", "-MD", "squares.c", "-o", "squares")
    assert Path("squares.d").read_text().startswith("squares: squares.c")


def test_response_files_nest():
    Path("main.c").rename("the main.c")
    Path("outer").write_text("'the main.c'\r\n@inner\r\n")
    Path("inner").write_text("price.c tax.c")
    assert prints("@outer") == TOTAL


def test_source_on_stdin():
    assert prints("-x", "c", "-", stdin='#include "shop.h"\n' + SQUARES) == LAST_SQUARE
    done = execute("hicupy-cc", "-xc", "-c", "-", stdin=SQUARES.replace("over_tblock", "over_what"))
    assert done.returncode == 1 and done.stderr.startswith("<stdin>:7:")


def test_answers_a_build_systems_questions():
    assert succeed("hicupy-cc", "--version").endswith(succeed("cc", "--version"))
    assert succeed("hicupy-cc", "-dumpmachine") == succeed("cc", "-dumpmachine")
    assert "#define __HICUPY__ 1" in succeed("hicupy-cc", "-E", "-dM", "-")
    assert succeed("hicupy-cc", "-E", "-P", "-", stdin="a").strip() == "a"
    succeed("hicupy-cc", "-x", "c", "-c", "/dev/null", "-o", "/dev/null")
    succeed("hicupy-cc", "-fsyntax-only", "-Wall", "-Werror", "squares.c")
    assert "price:" in succeed("hicupy-cc", "-S", "price.c", "-o", "-")


def test_device_pointer_is_a_separate_copy():
    Path("use.c").write_text(
        """#include <stdio.h>
        #ifdef __HICUPY__
        #include <hicupy.h>
        #endif
        int main(void) {
            int a[4] = {1, 2, 3, 4};
            printf("%d", hicupy_device_ptr(a) == NULL);
        #pragma hicuda global alloc a[*] copyin
            int *third = hicupy_device_ptr(a + 2);
            *third *= 10;  /* the cpu back end's memory is in reach, as a GPU's is for cuBLAS */
            printf(" %d", a[2]);
        #pragma hicuda global copyout a[*]
            printf(" %d", a[2]);
        }"""
    )
    assert prints("use.c") == "1 3 30"


@pytest.fixture
def without_nvcc(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("bin")
    for name in ("hicupy-cc", "cc", "c++", "as", "ld", "ar", "nm", "objcopy"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv("HICUPY_BACKEND")


def test_without_nvcc_it_says_so_once_and_only_for_directives(without_nvcc):
    Path("plain.c").write_text("#include <math.h>\nint main(int n, char **v) { return cbrt(n) != 1; }")
    assert prints("plain.c") == ""
    done = execute("hicupy-cc", "squares.c")
    assert done.returncode == 0 and len(done.stderr.splitlines()) == 1 and "cpu back end" in done.stderr
    done = execute("hicupy-cc", "--backend", "cuda", "-c", "squares.c")
    assert done.returncode == 2 and "'nvcc'" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("", "usage"),
        ("-c", "no input"),
        ("price.c -o", "-o"),
        ("missing.c", "missing.c"),
        ("--no-such-flag -c price.c", "--no-such-flag"),
        ("--backend metal price.c", "metal"),
        ("--arch 90 price.c", "sm_90"),
        ("--host-cc no-such-cc price.c", "no-such-cc"),
        ("--host-cc hicupy-cc price.c", "host compiler"),
        ("--link-with no-such-driver price.c", "no-such-driver"),
        ("-c price.c tax.c -o x.o", "one file"),
        ("-c tax.c -o ./tax.c", "also an input"),
        ("-o main.c price.c tax.c", "overwrite a source"),
        ("-c tax.c -o nowhere/tax.o", "nowhere/tax.o"),
        ("-c price.c -o shop.h/price.o", "shop.h/price.o"),
        ("squares.c -o .", "directory"),
        ("@loop", "includes itself"),
    ],
)
def test_wrong_usage(arguments, named):
    Path("loop").write_text("@loop")
    before = files()
    done = execute("hicupy-cc", *arguments.split())
    assert done.returncode == 2 and named in done.stderr
    assert files() == before


@pytest.mark.parametrize(
    ("old", "new", "flags"),
    [
        ("return 0;", "return 0", "-c"),
        ("return 0;", "int unused; return 0;", "-c -Wall -Werror"),
        ("over_tblock", "over_what", "-c"),
        ("return 0;", "extern int missing; return missing;", ""),
    ],
)
def test_failure_leaves_the_old_output_and_nothing_else(old, new, flags):
    edit(Path("squares.c"), old, new)
    Path("output").write_text("old")
    before = files()
    done = execute("hicupy-cc", *flags.split(), "squares.c", "-o", "output")
    assert done.returncode == 1 and "error" in done.stderr
    assert files() == before


def test_one_bad_file_does_not_stop_the_others():
    Path("bad.c").write_text("#include <missing.h>\n")
    assert execute("hicupy-cc", "-c", "bad.c", "price.c").returncode == 1
    assert [path.name for path in Path().glob("*.o")] == ["price.o"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_link_leaves_nothing(number):
    Path("driver").write_text(
        '#!/bin/sh\nfor last; do :; done\necho half > "$last"\necho > ready\nexec sleep 600\n'
    )
    Path("driver").chmod(0o755)
    os.mkfifo("ready")
    Path("scratch").mkdir()
    before = set(Path().rglob("*"))
    with subprocess.Popen(
        ["hicupy-cc", "--link-with", "./driver", "squares.c"],
        env=os.environ | {"TMPDIR": os.path.abspath("scratch")},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        succeed("cat", "ready")
        process.send_signal(number)
    assert process.returncode == -number
    assert set(Path().rglob("*")) == before
