"""The opencl back end, on whichever device is here. With TEST_ALL=1, the other tests use it too."""

import json
import os
import re
from pathlib import Path

import pytest
from building import LAST_SQUARE, SQUARES, TOTAL, enter_project, needs
from support import TESTS, Case, cases, execute, succeed

from hicupy.backends.opencl.devices import opencl_devices
from hicupy.compiler import analyse
from hicupy.frontend.preprocess import preprocess

DEVICES, PROBLEM = opencl_devices()
needs_device = pytest.mark.skipif(bool(PROBLEM), reason="needs an OpenCL device")
SAMPLE = [
    "barriers/masked_control_flow",
    "data/stored_addresses",
    "device_c/aggregates",
]
KERNEL = """#include <assert.h>
#include <stdio.h>
static int next(int n) {{ assert(n < 70); return n + 1; }}
int main(void)
{{
    {type} a[64] = {{0}};
#pragma hicuda kernel work tblock(1) thread(64)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 64; i++) {{
{body}
    }}
#pragma hicuda kernel_end
    printf("%d\\n", (int)a[1]);
}}
"""
TILED = """#pragma hicuda shared alloc a[i] copyin
#pragma hicuda barrier
        a[i]++;
#pragma hicuda barrier
#pragma hicuda shared copyout a[i]
#pragma hicuda shared remove a"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    enter_project(tmp_path, monkeypatch)
    monkeypatch.setenv("HICUPY_BACKEND", "opencl")


@pytest.fixture(scope="module")
def lesser(tmp_path_factory):
    """The environment in which programs load lesser_device.c, which leads to a renamed copy of the loader."""
    folder = tmp_path_factory.mktemp("loader")
    real = Path(re.search(r"libOpenCL\.so\.1 .*64.*=> (.*)", succeed("/sbin/ldconfig", "-p"))[1])
    (folder / "libRealCL.so.1").write_bytes(real.read_bytes().replace(b"libOpenCL.so.1", b"libRealCL.so.1"))
    inputs = (
        TESTS / "lesser_device.c",
        "-Wl,--no-as-needed",
        folder / "libRealCL.so.1",
        f"-Wl,-rpath,{folder}",
    )
    succeed("cc", "-shared", "-fPIC", *inputs, "-o", folder / "libOpenCL.so.1")
    return {"LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"}


def uncached(folder):
    """For PoCL, keeping a binary costs a second build."""
    return {"XDG_CACHE_HOME": os.devnull, "POCL_CACHE_DIR": str(folder)}


def build_kernel(body, type="int"):
    Path("work.c").write_text(KERNEL.format(type=type, body=body))
    succeed("hicupy", "cc", "work.c", "-o", "work")


@needs_device
@pytest.mark.parametrize("case", cases("opencl/*.c") + [c for n in SAMPLE for c in cases(f"programs/{n}.c")])
def test_prints_what_the_sequential_program_prints(case, tmp_path):
    succeed("hicupy", "cc", *case.inputs, "-o", "program")
    output = succeed("./program", HICUPY_PROFILE="profile.json", **uncached(tmp_path))
    assert output == case.expected_output(tmp_path)
    profile = json.loads(Path("profile.json").read_text())
    assert profile["backend"] == "opencl" and all(kernel["ms"] > 0 for kernel in profile["kernels"])


@needs("clang")
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        (
            "opencl/address_spaces",
            ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx906", "-nogpulib", "-cl-std=CL2.0"],
        ),
        ("opencl/versions", ["--target=spir64", "-cl-std=CL3.0"]),
        ("rules/tiles", ["--target=nvptx64", "-march=sm_80", "-DHICUPY_NVIDIA=8", "-cl-std=CL1.2"]),
        ("programs/device_c/mathematics", ["--target=spir64", "-cl-std=CL1.2"]),
    ],
)
def test_clang_accepts_the_kernels_for_other_devices(name, flags):
    (made,) = analyse([preprocess(str(TESTS / f"{name}.c"), ("cc",), [], [])], backend="opencl").generate()
    Path("kernels.cl").write_text(made.device.text)
    strict = [
        "-Werror=incompatible-pointer-types",
        "-Werror=int-conversion",
        "-Dhicupy_usual=0",
        "-fsyntax-only",
    ]
    for number in re.findall(r"#if HICUPY_KERNEL == (\d+)", made.device.text)[:8]:
        succeed("clang", *flags, *strict, f"-DHICUPY_KERNEL={number}", "kernels.cl")


def test_what_opencl_cannot_express_is_refused_at_its_line():
    Path("deep.c").write_text(
        """#include <math.h>
        typedef struct node { struct node *next; int (*depth)(struct node *); } Node;
        static int factorial(int n) { return n ? n * factorial(n - 1) : 1; }
        static int depth(Node *node) { return node->next ? 1 + node->next->depth(node->next) : 0; }
        int main(void)
        {
            double a[4];
            Node last = {0, depth};
        #pragma hicuda kernel deep tblock(1) thread(4)
        #pragma hicuda loop_partition over_thread
            for (int i = 0; i < 4; i++) a[i] = factorial(i) + last.depth(&last) + j0(i);
        #pragma hicuda kernel_end
            return a[0];
        }"""
    )
    done = execute("hicupy", "cc", "deep.c")
    assert done.returncode == 1
    assert re.findall(r"deep.c:(\d+):\d+: error: (.*) \[not-in-opencl\]", done.stderr) == [
        ("3", "'factorial' can call itself, and OpenCL has no recursion"),
        ("4", "'depth' can call itself through a function pointer, and OpenCL has no recursion"),
        ("11", "OpenCL has no 'j0'"),
    ]


@needs_device
def test_a_lesser_device_gets_versions_that_fit(lesser, tmp_path):
    case = Case(TESTS / "opencl/versions.c")
    succeed("hicupy", "cc", "--disable-rule=fill-device", *case.inputs, "-o", "program")
    limits = {"MOST_THREADS": "48", "LOCAL_BYTES": "16384", "HICUPY_PROFILE": "profile.json"}
    assert succeed("./program", **limits, **lesser, **uncached(tmp_path)) == case.expected_output(tmp_path)
    kernels = json.loads(Path("profile.json").read_text())["kernels"]
    assert {name.split("_")[1] for kernel in kernels for name in kernel["versions"]} == {"plain"}


@needs_device
@pytest.mark.parametrize(
    ("type", "body", "device", "words"),
    [
        ("int", "a[i] = i;", {"MOST_THREADS": "32"}, "it asks for 64 threads in a block, and the limit on"),
        ("int", TILED, {"LOCAL_BYTES": "256"}, "bytes of shared memory"),
        ("float", "a[i] = i * 0.1;", {"LACKS": "cl_khr_fp64"}, "it computes with 'double'"),
        (
            "long",
            "#pragma hicuda atomic\n a[1] += i;",
            {"LACKS": "cl_khr_int64_base_atomics"},
            "a 64-bit number atomically",
        ),
        ("int", "for (int n = i; n >= 0; n = next(n)) a[i]++;", {}, "work.c:3: assertion 'n < 70' failed"),
        ("int", "a[i + ((long)i << 40)] = 1;", {}, "an illegal memory access"),
    ],
)
def test_a_kernel_that_cannot_run_says_why(type, body, device, words, lesser):
    build_kernel(body, type)
    done = execute("./work", **device, **lesser)
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search(rf"work.c:7: error: .*kernel 'work'.*{re.escape(words)}", done.stderr)


@needs_device
def test_built_kernels_are_kept_and_damaged_ones_built_again(lesser, tmp_path):
    def builds():
        done = execute("./work", XDG_CACHE_HOME=str(cache), LACKS="cl_khr_fp64", **lesser)
        assert done.stdout == "3\n"
        return done.stderr.count("built from source")

    cache = tmp_path / "my cache"
    build_kernel("a[i] = 0.5; a[i] += i * 2.5f;", "float")
    assert [builds(), builds()] == [2, 0]  # one kernel finds where a buffer lies
    largest = max((cache / "hicupy/opencl").iterdir(), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-9])
    assert [builds(), builds()] == [1, 0]


@needs_device
def test_devices_lists_them_and_the_variable_picks_one():
    number, device = next((n, device) for n, device in enumerate(DEVICES) if device.is_chosen)
    listing = succeed("hicupy", "devices", HICUPY_CXX="no-such-c++")
    assert re.findall(r"(?m)^\w+$", listing) == ["cuda", "cpu", "opencl"]
    assert f"* {number}  {device.name}" in listing and "missing: no-such-c++" in listing
    succeed("hicupy", "cc", "squares.c")
    for wanted in (str(number), device.name[1:9].upper()):
        assert succeed("./a.out", HICUPY_OPENCL_DEVICE=wanted) == LAST_SQUARE
    done = execute("./a.out", HICUPY_OPENCL_DEVICE="abacus")
    assert done.returncode == 1 and "HICUPY_OPENCL_DEVICE is 'abacus', and no device" in done.stderr


def test_without_a_device_each_command_says_what_to_install(tmp_path):
    (tmp_path / "none").mkdir()
    for command, status in ((["run", "squares.c"], 1), (["verify", "squares.c"], 2), (["devices"], 0)):
        done = execute("hicupy", *command, OCL_ICD_VENDORS=str(tmp_path / "none"), OCL_ICD_FILENAMES="")
        assert done.returncode == status and "apt install" in done.stdout + done.stderr


@needs_device
def test_a_makefile_builds_kernels_that_reach_across_files():
    succeed("make", "CC=hicupy-cc")
    assert succeed("./shop") == TOTAL
    done = execute("hicupy-cc", "--backend=cpu", "main.o", "price.o", "tax.o")
    assert done.returncode == 2 and ".o is for opencl" in done.stderr
    done = execute("hicupy-cc", "-static", "main.o", "price.o", "tax.o")
    assert done.returncode == 2 and "link without '-static'" in done.stderr


@needs_device
@pytest.mark.parametrize(
    ("command", "folder", "program"),
    [
        (["hicupy", "translate", "--backend=opencl", "-o", "my folder"], "my folder", "my_squares"),
        (["hicuda", "-opencl", "-o", "old"], "old.opencl", "old"),
    ],
)
def test_a_translated_folder_builds_with_a_c_compiler(command, folder, program):
    Path('my"squares.c').write_text(SQUARES)
    succeed(*command, 'my"squares.c', HICUPY_BACKEND="")
    assert "__kernel" in Path(folder, "my_squares.cl").read_text()
    assert not list(Path(folder).glob("*.cu*"))
    succeed("make", "-j2", "-C", folder)
    assert succeed(Path(folder, program)) == LAST_SQUARE


@needs_device
def test_verify_replays_through_pyopencl():
    pytest.importorskip("pyopencl")
    findings = json.loads(succeed("hicupy", "verify", "--json", "squares.c"))
    assert (findings["backend"], findings["replayed_by"]) == ("opencl", "replayed by PyOpenCL")
    assert (
        findings["passed"] and findings["kernels"][0]["values_compared"] >= 39
    )  # a[0] may have been 0 already


def test_explain_names_the_rules_that_opencl_rules_out_and_tune_declines():
    assert "OpenCL has no warps" in succeed("hicupy", "explain", TESTS / "opencl/versions.c")
    done = execute("hicupy", "tune", "squares.c")
    assert done.returncode == 2 and "'tune' has no opencl back end" in done.stderr
