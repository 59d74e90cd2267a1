"""`hicupy run`, and what all commands share: options, notices and exit statuses."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from building import LAST_SQUARE, TOTAL, edit, enter_project
from support import execute, succeed

from hicupy import __version__
from hicupy.backends.targets import gpu_arch

without_gpu = pytest.mark.skipif(bool(gpu_arch()), reason="needs a machine with no GPU")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    enter_project(tmp_path, monkeypatch)


def write_main(body):
    headers = "".join(f"#include <{name}.h>\n" for name in ("signal", "stdio", "stdlib", "unistd"))
    Path("plain.c").write_text(f"{headers}int main(int argc, char **argv) {{ {body} }}\n")


def test_run_passes_arguments_streams_and_status(monkeypatch):
    monkeypatch.delenv("HICUPY_BACKEND")
    write_main('printf("%c %s|%s", getchar(), argv[1], argv[2]); fputs("aside", stderr); return 7;')
    done = execute("hicupy", "run", "plain.c", "--", "-O2", "two words", stdin="x")
    assert (done.returncode, done.stdout, done.stderr) == (7, "x -O2|two words", "aside")


def test_run_reports_a_crash():
    write_main("abort();")
    done = execute("hicupy", "run", "plain.c")
    assert done.returncode == 128 + signal.SIGABRT and "stopped" in done.stderr


def test_program_under_run_handles_its_own_interrupt():
    write_main(
        "sigset_t set; int number; sigemptyset(&set); sigaddset(&set, SIGINT);"
        'sigprocmask(SIG_BLOCK, &set, 0); puts("ready"); fflush(stdout); sigwait(&set, &number); return 9;'
    )
    with subprocess.Popen(["hicupy", "run", "plain.c"], stdout=subprocess.PIPE, process_group=0) as process:
        assert process.stdout.readline() == b"ready\n"
        os.killpg(process.pid, signal.SIGINT)
    assert process.returncode == 9


@pytest.mark.parametrize("command", ["run", "verify"])
def test_compiler_and_linker_flags_reach_the_build(command):
    for folder in ("include", "lib"):
        Path(folder).mkdir()
    Path("shop.h").rename("include/shop.h")
    succeed("cc", "-shared", "-fPIC", "-xc", "-", "-o", "lib/libextra.so", stdin="int extra = 2;")
    edit(
        Path("main.c"),
        "total = 0;",
        "total = START;\n#ifndef GONE\nextern int extra; total += extra;\n#endif",
    )
    flags = "-I include -DSTART=-2 -D GONE -UGONE -std=c11 -O2 -ffast-math -ffp-contract=off -Llib -l extra"
    output = succeed("hicupy", command, "main.c", *flags.split(), "-Wl,-rpath,lib", "price.c", "tax.c")
    assert output == TOTAL if command == "run" else "PASSED" in output


@without_gpu
def test_without_a_gpu_run_says_so_in_one_line(monkeypatch):
    monkeypatch.delenv("HICUPY_BACKEND")
    done = execute("hicupy", "run", "squares.c")
    assert done.stdout == LAST_SQUARE
    assert len(done.stderr.splitlines()) == 1 and "cpu back end" in done.stderr


@without_gpu
def test_back_end_that_was_asked_for_never_falls_back():
    done = execute("hicupy", "verify", "--backend=cuda", "squares.c")
    assert done.returncode == 2 and "no GPU" in done.stderr


def test_unwritable_cache_is_no_obstacle():
    assert succeed("hicupy", "run", "squares.c", XDG_CACHE_HOME="shop.h") == LAST_SQUARE


def test_help_and_version():
    assert succeed("hicupy", "--version") == f"hicupy {__version__}\n"
    listing = succeed("hicupy", "--help")
    for name in ("run", "cc", "translate", "verify"):
        assert f"  {name} " in listing
        assert "--backend" in succeed("hicupy", name, "--help")


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("hicupy", "COMMAND"),
        ("hicupy walk squares.c", "walk"),
        ("hicupy run", "FILE.c"),
        ("hicupy run missing.c", "missing.c"),
        ("hicupy run squares.c 100", "'--'"),
        ("hicupy run squares.c -std=c1066", "c1066"),
        ("hicupy run squares.c --backend metal", "metal"),
        ("hicupy verify squares.c --rtol nan", "--rtol"),
        ("hicupy verify squares.c --ignore (", "regular expression"),
        ("hicupy translate squares.c", "-o"),
        ("hicupy translate squares.c -o shop.h", "shop.h"),
        ("hicupy translate squares.c -o out --backend cpu", "CUDA"),
        ("hicuda", "FILE.c"),
        ("hicuda squares.c -o out/", "out/"),
        ("hicuda squares.c -- 1", "'--'"),
    ],
)
def test_wrong_usage(command, named):
    before = set(Path().iterdir())
    done = execute(*command.split())
    assert done.returncode == 2 and named in done.stderr
    assert set(Path().iterdir()) == before
