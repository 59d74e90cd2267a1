"""`hicupy translate` and `hicuda` write folders that build without hicupy."""

from pathlib import Path

import pytest
from building import LAST_SQUARE, TOTAL, edit, enter_project
from support import execute, needs_nvcc, succeed

from hicupy.backends import toolchain
from hicupy.backends.targets import Target, gpu_arch
from hicupy.tools import RUNTIME

OLD_C = {
    "old.h": """
        int calls;
        int step;
        inline int twice(int x) { return 2 * x; }
        """,
    "old.c": """
        #include "old.h"
        int step = 3;
        main()
        {
            int a[8], i;
        #pragma hicuda global alloc a[*]
        #pragma hicuda kernel fill tblock(1) thread(8)
        #pragma hicuda loop_partition over_thread
            for (i = 0; i < 8; i++) a[i] = twice(i) + ahead(i);
        #pragma hicuda kernel_end
        #pragma hicuda global copyout a[*]
            i = last((unsigned *)a, 8);
            printf("%d %d\\n", twice(i), calls);
            exit(0);
        }
        ahead(x) int x; { return x + step; }
        """,
    "last.c": """
        #include "old.h"
        static first(p) int *p; { return *p; }
        last(a, n) unsigned *a; { calls++; return twice(first(a + n - 1)) + step; }
        """,
}

FEATURES = {
    "include/config.h": """
        #pragma once
        #define _GNU_SOURCE
        #define _FILE_OFFSET_BITS 64
        #include <string.h>
        #define N (2 * HALF)
        enum { limit = 4 };
        #define limit (limit + 1)
        """,
    "features.c": """
        #include "config.h"
        #include "config.h"
        #include <assert.h>
        #include <errno.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/stat.h>
        #define SQUARE(x) ((x) * (x))
        int main(void)
        {
            struct stat status = {.st_mtime = 7};
            for (int round = 1; round <= 2; round++) {
                int *a = malloc(N * sizeof *a);
        #pragma hicuda shape a[N]
        #pragma hicuda global alloc a[*]
        #pragma hicuda kernel squares tblock(1) thread(N)
        #pragma hicuda loop_partition over_thread
                for (int i = 0; i < N; i++) a[i] = SQUARE(i + round) + limit;
        #pragma hicuda kernel_end
        #pragma hicuda global copyout a[*]
                assert(a[0] > 0);
                errno = 0;
                fprintf(stdout, "%d %d %d\\n", a[N - 1], limit, __LINE__);  // the last one
                printf("%s /* text */ %ld\\n", strchrnul("a:b", ':'), status.st_mtime); /* begins here,
                    and ends */ puts("after");  // goes on \\
                puts("hidden");
                /* The block goes, // and with it
                   the device copy. */
                const void *old = a;
                free(a);
        #ifdef __HICUPY__
                extern void *hicupy_device_ptr(const void *);
                if (hicupy_device_ptr(old)) puts("the device copy outlived its block");
        #endif
            }
        }
        """,
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    enter_project(tmp_path, monkeypatch)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def run_on_cpu(folder):
    """Build the folder's own files with no flag, as `nvcc *.cu *.c` does, but with the cpu device."""
    folder, kernels = Path(folder), []
    for number, path in enumerate(folder.glob("*.cu")):
        kernels.append(Path(f"kernels{number}.o"))
        toolchain.compile_kernels(path.read_text(), [], Target("cpu"), kernels[-1])
    host = [path for path in folder.glob("*.c") if path.name not in toolchain.DEVICE_SOURCES["cuda"]]
    device = [RUNTIME / name for name in toolchain.DEVICE_SOURCES["cpu"]]
    succeed("cc", "-w", *host, *device, *kernels, "-lm", "-o", "program")
    return succeed("./program")


def check_cuda_program(program, output):
    done = execute(program)
    if gpu_arch():
        assert (done.returncode, done.stdout) == (0, output)
    else:
        assert done.returncode == 1 and ": error: cannot use the GPU" in done.stderr


def test_several_files_some_of_one_name():
    Path("other").mkdir()
    Path("tax.c").rename("other/main.c")
    succeed("hicupy", "translate", "-I.", "main.c", "price.c", "other/main.c", "-o", "new/folder")
    Path("shop.h").unlink()
    assert run_on_cpu("new/folder") == TOTAL


def test_host_c_keeps_its_includes_and_its_meaning():
    write(FEATURES)
    inputs = ["-Iinclude", "-DHALF=4", "features.c"]
    succeed("hicupy", "translate", *inputs, "-o", "out")
    succeed("cc", *inputs, "-o", "plain")
    assert run_on_cpu("out") == succeed("./plain")
    host = Path("out/features.host.c").read_text()
    assert "#include <stdio.h>\n#include <stdlib.h>\n" in host and "_IO_FILE" not in host
    assert 'fprintf(stdout, "%d' in host
    assert "// the last one\n" in host and "/* The block goes, // and with it\n" in host
    assert len(host.splitlines()) < 150


def test_strict_c_may_use_names_that_gnu_c_takes():
    edit(Path("squares.c"), "int main", "static int getline, unix = 1;\nint main")
    edit(Path("squares.c"), "a[N - 1]", "a[N - unix] + getline")
    succeed("hicupy", "translate", "-std=c99", "squares.c", "-o", "out")
    assert run_on_cpu("out") == LAST_SQUARE


@needs_nvcc
def test_folder_builds_with_make():
    edit(Path("main.c"), "    add_tax", "#pragma omp parallel\n#pragma omp single\n    add_tax")
    flags = ["-O2", "-fopenmp", "-pthread", "-Wl,-z,now", "-L.", "-lrt", f"--arch={gpu_arch() or 'sm_90'}"]
    succeed("hicupy", "translate", *flags, "main.c", "price.c", "tax.c", "-o", "out")
    Path("out").rename("moved")
    succeed("make", "-j2", "-C", "moved", ARCH="x86_64")
    succeed("make", "-q", "-C", "moved")
    check_cuda_program("moved/main", TOTAL)


def test_hicuda_takes_old_c():
    write(OLD_C)
    done = execute("hicuda", "-m32", "-keep", "-v", "-oold", "old.c", "last.c")
    assert done.returncode == 0, done.stderr
    assert "-m32 is ignored" in done.stderr and "old.cuda/old.cu" in done.stderr
    assert run_on_cpu("old.cuda") == "102 1\n"


@needs_nvcc
def test_hicuda_folder_builds_with_nvcc_alone():
    write(OLD_C)
    succeed("hicuda", "old.c", "last.c", "tax.c")
    assert [path.name for path in Path("a.out.cuda").glob("*.cu")] == ["a.out.cu"]
    succeed("sh", "-c", "nvcc *.cu *.c", cwd="a.out.cuda")
    check_cuda_program("a.out.cuda/a.out", "102 1\n")


def test_hicuda_takes_a_program_with_no_directive():
    Path("hello.c").write_text('#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    done = execute("hicuda", "-o", "hello", "hello.c")
    assert (done.returncode, done.stderr) == (0, "")
    assert Path("hello.cuda/hello.cu").exists()
    assert run_on_cpu("hello.cuda") == "hello\n"


def test_translating_again_replaces_only_what_is_untouched():
    succeed("hicupy", "translate", "tax.c", "-o", "out")
    kernels = Path("out/tax.cu").read_text()
    Path("out/mine.cu").write_text(kernels)
    succeed("hicupy", "translate", "squares.c", "-o", "out")
    assert {path.name for path in Path("out").glob("*.cu")} == {"mine.cu", "squares.cu"}
    assert not Path("out/tax.host.c").exists()

    edit(Path("out/squares.cu"), "i * i", "i * i /* tuned */")
    done = execute("hicupy", "translate", "squares.c", "-o", "out")
    assert done.returncode == 2 and "out/squares.cu" in done.stderr
    assert "tuned" in Path("out/squares.cu").read_text()


def test_users_folder_is_left_alone():
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = execute("hicupy", "translate", "squares.c", "-o", ".")
    assert done.returncode == 2 and "Makefile" in done.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_error_in_the_program_writes_no_folder():
    edit(Path("squares.c"), "over_tblock", "over_what")
    assert execute("hicuda", "squares.c").returncode == 1
    assert not Path("a.out.cuda").exists()
