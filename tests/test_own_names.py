"""A program's `read` or `time` is its own, and the runtime and drivers still get the C library's."""

import re
from pathlib import Path

import pytest
from building import LAST_SQUARE, SQUARES, enter_project
from support import TESTS, Case, needs_nvcc, succeed
from test_verify import findings_of

NAMES = Case(TESTS / "programs/host_c/library_names.c")
CALLER = "int link(void); int call(void) { return link(); }"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    enter_project(tmp_path, monkeypatch)


def compile_text(compiler, text, output, *flags):
    Path(output).with_suffix(".c").write_text(text)
    succeed(compiler, "-w", *flags, Path(output).with_suffix(".c"), "-o", output)


def defined(program):
    return set(re.findall(r"(?m)^(\S+) ", succeed("nm", "-P", "--defined-only", program)))


def test_verify_checks_such_a_program():
    assert succeed("hicupy", "verify", *NAMES.inputs).splitlines()[-1].startswith("PASSED")


@needs_nvcc
def test_the_cuda_runtime_gets_the_librarys_functions():
    succeed("hicupy-cc", "--backend=cuda", "--arch=sm_90", *NAMES.inputs)
    assert {"read", "write", "open", "close", "time", "access"}.isdisjoint(defined("a.out"))


@pytest.mark.parametrize(
    ("compiler", "flags", "inputs", "is_renamed"),
    [
        ("hicupy-cc", ["-c"], "caller.o", True),
        ("hicupy-cc", ["-c", "-flto"], "caller.o", False),
        ("cc", ["-c"], "caller.o", False),
        ("cc", ["-shared", "-fPIC"], "link.o ./caller.so", False),
    ],
)
def test_every_caller_still_reaches_the_programs_function(compiler, flags, inputs, is_renamed):
    compile_text("hicupy-cc", "int link(void) { return 7; } int open = 1;", "link.o", "-c")
    succeed("ar", "rcs", "liblink.a", "link.o")
    compile_text(compiler, CALLER, inputs.split()[-1], *flags)
    Path("main.c").write_text("int call(void);\n" + SQUARES.replace("return 0", "return call() - 7"))
    succeed("hicupy-cc", "main.c", *inputs.split(), "-L.", "-llink")
    assert succeed("./a.out", HICUPY_PROFILE="profile.json") == LAST_SQUARE
    assert {"link", "open"} & defined("a.out") == (set() if is_renamed else {"link"})


def test_what_means_the_librarys_own_keeps_its_name():
    """A variable of the library, and a function in an archive that the link passes over."""
    compile_text("hicupy-cc", "int getpid(void) { return 0; }", "unused.o", "-c")
    succeed("ar", "rcs", "unused.a", "unused.o")
    heading = "#include <unistd.h>\nint optind = 1;\n"
    ending = 'getopt(2, (char *[]){"", "-v", 0}, "v"); return optind != 2 || !getpid()'
    Path("main.c").write_text(heading + SQUARES.replace("return 0", ending))
    succeed("hicupy-cc", "unused.a", "main.c")
    assert succeed("./a.out") == LAST_SQUARE


def test_verify_finds_the_kernel_of_such_a_function_in_an_archive():
    """It calls into another file, so the link compiles it."""
    racy = """int scale(int); void link(int *sum) {
    #pragma hicuda shape sum[1]
    #pragma hicuda kernel racy
    #pragma hicuda loop_partition
        for (int i = 0; i < 9; i++) *sum += scale(i);
    #pragma hicuda kernel_end
    }"""
    compile_text("hicupy-cc", racy, "link.o", "-c")
    compile_text("hicupy-cc", "int scale(int i) { return 2 * i; }", "scale.o", "-c")
    succeed("ar", "rcs", "liblink.a", "link.o", "scale.o")
    compile_text("hicupy-cc", "void link(int *);\n" + SQUARES.replace("return 0", "link(a)"), "main.o", "-c")
    succeed("hicupy-cc", "--verify", "main.o", "liblink.a")
    assert [(fault["kind"], fault["kernel"]) for fault in findings_of("a.out")["faults"]] == [
        ("race", "racy")
    ]
