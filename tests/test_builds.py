"""Real builds, with hicupy-cc as their C compiler: make, CMake, autoconf, libraries and other languages."""

import json
import re
import shutil
from pathlib import Path

import pytest
from building import TOTAL, edit, enter_project, needs
from support import TESTS, execute, needs_nvcc, succeed

from hicupy.backends.targets import gpu_arch

DEARER = f"{int(TOTAL) + sum(range(100))}\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    enter_project(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    sources = [TESTS / "project" / name for name in ("main.c", "price.c", "tax.c")]
    succeed("hicupy-cc", "--backend=cpu", "-O2", "-g", "-fPIC", "-c", *sources, cwd=folder)
    return folder


@pytest.fixture
def objects(compiled):
    shutil.copytree(compiled, ".", dirs_exist_ok=True)


def prints(*link):
    succeed("hicupy-cc", *link, "-o", "program")
    return succeed("./program")


def check_rebuilds(build, program):
    """`build` returns the sources that it compiled."""
    assert build() == {"main", "price", "tax"}
    assert succeed(program, HICUPY_PROFILE="profile.json") == TOTAL
    assert {k["name"] for k in json.loads(Path("profile.json").read_text())["kernels"]} == {"charge", "tax"}

    built = Path(program).stat().st_mtime_ns
    assert build() == set()
    assert Path(program).stat().st_mtime_ns == built

    edit(Path("price.c"), "rate = 3", "rate = 4")
    assert build() == {"price"}
    assert succeed(program) == DEARER

    edit(Path("shop.h"), "ITEMS 100", "ITEMS 2")
    assert build() == {"main", "price", "tax"}
    assert succeed(program) == "16\n"


def test_make_rebuilds_what_it_must_and_no_more():
    check_rebuilds(lambda: set(re.findall(r"(\w+)\.c\b", succeed("make", "-j2", "CC=hicupy-cc"))), "./shop")


@needs("cmake")
def test_cmake_rebuilds_what_it_must_and_links_cxx():
    launcher = "-DCMAKE_CXX_LINKER_LAUNCHER=hicupy-cc;--link-with"
    succeed("cmake", "-B", "build", "-DCMAKE_C_COMPILER=hicupy-cc", launcher)

    def build(target="shop"):
        return set(re.findall(r"(\w+)\.c\.o", succeed("cmake", "--build", "build", "-j2", "-t", target)))

    build("till")
    assert succeed("build/till") == "42\n"
    check_rebuilds(build, "build/shop")


@needs("autoconf")
def test_configure_takes_it_for_gcc():
    succeed("autoconf")
    said = succeed("./configure", "CC=hicupy-cc")
    assert "supports GNU C... yes" in said
    assert "strdup... yes" in said and "no_such_function... no" in said
    succeed("make", "-j2", "-f", "configured.mk")
    assert succeed("./main") == TOTAL


@pytest.mark.parametrize(
    "link",
    [
        "main.o price.o tax.o",
        "main.c -L. -lshop -Wl,--gc-sections -s",
        "main.o -Wl,-Bstatic,-L,.,-lshop,-Bdynamic",
        "main.o thin.a -static",
        "-Wl,--whole-archive,libshop.a,--no-whole-archive main.o",
        "-L . -l:libmain.a -lshop",
    ],
)
def test_kernel_reaches_a_function_of_another_object(link, objects):
    succeed("ar", "rcs", "libshop.a", "price.o", "tax.o")
    succeed("ar", "rcsT", "thin.a", "price.o", "tax.o")
    succeed("ar", "rcs", "libmain.a", "main.o")
    for name in ("price.c", "tax.c"):
        Path(name).unlink()
    assert prints(*link.split()) == TOTAL


def test_kernel_calls_the_definition_that_the_linker_takes(objects):
    edit(Path("price.c"), "rate = 3", "rate = 4")
    succeed("hicupy-cc", "-c", "price.c", "-o", "dearer.o")
    succeed("ar", "rcs", "dear.a", "dearer.o")
    succeed("ar", "rcs", "cheap.a", "price.o")
    assert prints("cheap.a", "main.o", "dear.a", "cheap.a", "tax.o") == DEARER


def test_link_time_optimisation(objects):
    succeed("hicupy-cc", "-O2", "-flto", "-c", "price.c")
    succeed("ar", "rcs", "libprice.a", "price.o")
    assert prints("-O2", "-flto", "main.o", "tax.o", "libprice.a") == TOTAL


def test_kernel_sees_a_table_that_code_out_of_sight_has_changed():
    """A kernel may keep its own copy of a table of strings only if nothing can assign to it."""
    table = 'const char *names[] = {"a", "b"};\nvoid rename_all(void);\nint main'
    edit(Path("squares.c"), "int main", table)
    edit(Path("squares.c"), "a[N], i;", "a[N], i;\nrename_all();")
    edit(Path("squares.c"), "i * i", "names[0] == names[1]")
    other = "extern const char *names[]; void rename_all(void) { names[0] = names[1]; }"
    succeed("cc", "-c", "-xc", "-", "-o", "other.o", stdin=other)
    assert prints("squares.c", "other.o") == "1\n"


def test_partial_links(objects):
    succeed("hicupy-cc", "-r", "main.o", "price.o", "-o", "both.o")
    assert prints("both.o", "tax.o") == TOTAL


def test_source_text_stays_out_of_programs_and_shared_libraries(objects):
    assert b"hicupy-source" in Path("price.o").read_bytes()
    succeed("hicupy-cc", "-shared", "-Wl,--no-undefined", "main.o", "price.o", "tax.o", "-o", "libshop.so")
    assert prints("-L.", "-lshop", "-Wl,-rpath,$ORIGIN") == TOTAL
    succeed("strip", "--strip-debug", "libshop.so")
    for name in ("libshop.so", "program"):
        data = Path(name).read_bytes()
        assert b"hicupy-source" not in data and b"confidential_rate" not in data


def test_libraries_with_private_symbols_share_device_copies(objects):
    succeed("hicupy-cc", "-shared", "-Wl,-Bsymbolic", "tax.o", "-o", "libtax.so")
    Path("exports").write_text("{ global: add_tax; hicupy_*; local: *; };")
    succeed("hicupy-cc", "-shared", "-Wl,--version-script=exports", "tax.o", "-o", "libnarrow.so")
    succeed("hicupy-cc", "-shared", "main.o", "price.o", "-o", "libmain.so")
    for library in ("./libtax.so", "./libnarrow.so"):
        assert prints("./libmain.so", library) == TOTAL


def test_plugin_shares_the_programs_device_copies(objects):
    succeed("hicupy-cc", "-shared", "tax.o", "-o", "plugin.so")
    opened = '((void (*)(int *))dlsym(dlopen("./plugin.so", RTLD_NOW), "add_tax"))'
    edit(Path("main.c"), "    add_tax", opened)
    assert prints("-include", "dlfcn.h", "main.c", "price.o", "-ldl") == TOTAL


def test_linkers_list_of_dependencies_names_the_users_files(objects):
    assert prints("main.o", "price.o", "tax.o", "-Wl,--dependency-file=link.d") == TOTAL
    target, *needed = Path("link.d").read_text().replace("\\\n", "").splitlines()[0].split()
    assert target == "program:"
    assert {"main.o", "price.o", "tax.o"} <= set(needed)
    assert all(Path(name).exists() for name in needed)


def test_callee_that_another_compiler_built_is_named(objects):
    succeed("cc", "-c", "price.c")
    done = execute("hicupy-cc", "main.o", "price.o", "tax.o", "-o", "program")
    assert done.returncode == 1
    assert re.search(r"main\.c:12:\d+: error: .*'price'", done.stderr)
    assert not Path("program").exists()


def test_plain_cc_cannot_link_an_unfinished_kernel(objects):
    done = execute("cc", "main.o", "price.o", "tax.o")
    assert done.returncode and "link_this_program_with_hicupy_cc" in done.stderr


def test_back_ends_do_not_mix(objects):
    done = execute("hicupy-cc", "--backend=cuda", "main.o", "price.o", "tax.o")
    assert done.returncode == 2 and "cannot mix back ends" in done.stderr


def test_large_library_is_not_read_whole(objects):
    """The file is sparse, and far larger than memory."""
    succeed("cc", "-shared", "-x", "c", "/dev/null", "-o", "libhuge.so")
    with Path("libhuge.so").open("r+b") as library:
        library.truncate(1 << 40)
    try:
        assert prints("main.o", "price.o", "tax.o", "-L.", "-Wl,--as-needed", "-lhuge") == TOTAL
    finally:
        Path("libhuge.so").unlink()


@pytest.mark.parametrize("kept", [0, 30, 70, 2000])
def test_truncated_input_is_an_error(kept, objects):
    succeed("ar", "rcs", "libshop.a", "price.o", "tax.o")
    for name in ("tax.o", "libshop.a"):
        Path(name).write_bytes(Path(name).read_bytes()[:kept])
        assert execute("hicupy-cc", "till.cpp", name, "-o", "program").returncode == 1
        assert not Path("program").exists()


@pytest.mark.parametrize(
    ("driver", "source"), [("g++", "till.cpp"), pytest.param("gfortran", "till.f90", marks=needs("gfortran"))]
)
def test_other_languages_link_our_objects(driver, source, objects):
    succeed(driver, "-c", source)
    assert prints("--link-with", driver, "till.o", "tax.o") == "42\n"


@pytest.mark.parametrize("host", [pytest.param(name, marks=needs(name)) for name in ("clang", "mpicc")])
def test_other_host_compilers(host):
    succeed("make", "-j2", f"CC=hicupy-cc --host-cc {host}")
    assert succeed("./shop") == TOTAL


@needs_nvcc
def test_cuda_build_runs_or_stops_at_the_directive(monkeypatch):
    monkeypatch.delenv("HICUPY_BACKEND")
    built = execute("make", "-j2", "CC=hicupy-cc", HICUPY_ARCH=gpu_arch() or "sm_90")
    assert (built.returncode, built.stderr) == (0, "")
    assert b"confidential_rate" not in Path("shop").read_bytes()
    done = execute("./shop")
    if gpu_arch():
        assert done.stdout == TOTAL
    else:
        assert done.returncode == 1 and done.stderr.startswith("main.c:9: error: cannot use the GPU")
