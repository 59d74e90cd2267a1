"""Generated CUDA has no more in it than its author would have written."""

import json
import re

import pytest
from support import BACKENDS, ROOT, TESTS, execute, needs_nvcc, succeed

from hicupy.compiler import translate
from hicupy.frontend.preprocess import preprocess


@pytest.fixture
def cuda(tmp_path):
    def cuda(geometry, clauses, bound, body="v[i] += i;", before=""):
        (tmp_path / "k.c").write_text(
            f"float v[4096], w[4096];\nvoid f(int n) {{\n{before}\n#pragma hicuda kernel bump {geometry}\n"
            f"#pragma hicuda loop_partition {clauses}\nfor (int i = 0; i < {bound}; i++) {{\n{body}\n}}\n"
            "#pragma hicuda kernel_end\n}\n"
        )
        (made,) = translate([preprocess(str(tmp_path / "k.c"), ("cc",), [], [])]).generate()
        return made.device.text

    return cuda


def test_each_thread_has_its_own_copy_of_a_static_temporary(cuda):
    """The cpu back end runs threads one after another, so it cannot show the race."""
    body, before = "t = v[i], pair[0] = t, pair[1] = i; w[i] = pair[0] * pair[1];", "static float t, pair[2];"
    text = cuda("tblock(16) thread(256)", "over_tblock over_thread", "n", body, before)
    assert "float t;" in text and "float pair[2];" in text and "static" not in text


@pytest.mark.parametrize("clauses", ["over_tblock over_thread", "over_tblock(CYCLIC) over_thread"])
@pytest.mark.parametrize(
    ("geometry", "bound", "loops", "guards"),
    [
        ("tblock(16) thread(256)", "4096", False, False),
        ("tblock(16) thread(256)", "4001", False, True),
        ("tblock((n + 255) / 256) thread(256)", "n", False, True),
        ("tblock(n) thread(256)", "256 * n", False, False),
        ("tblock(4) thread(256)", "4096", True, False),
        ("tblock(4) thread(256)", "n", True, False),
    ],
)
def test_loops_and_guards_only_where_needed(cuda, clauses, geometry, bound, loops, guards):
    text = cuda(geometry, clauses, bound)
    assert ("for (" in text) == loops
    assert bool(re.search(r"if \((?!hicupy_usual)", text)) == guards
    assert "long" not in text
    assert "__launch_bounds__(256) bump(" in text and "v[i] += i;" in text


@pytest.mark.parametrize(("subscript", "tested"), [("(unsigned char)v[i]", False), ("(int)v[i]", True)])
def test_a_histogram_tests_its_subscript_only_if_that_may_leave_the_section(cuda, subscript, tested):
    clauses = "over_tblock over_thread reduction(+: w[0:255])"
    text = cuda("tblock(4) thread(256)", clauses, "4096", f"w[{subscript}]++;")
    assert "__shared__ float w_copy[1024];" in text
    assert bool(re.search(r"if \((?!hicupy_usual)", text)) == tested


def test_lines_lead_back_to_the_source(cuda, tmp_path):
    lines = cuda("tblock(16) thread(256)", "over_tblock over_thread", "4096").splitlines()
    assert f'#line 4 "{tmp_path}/k.c"' in lines
    assert lines[lines.index("    v[i] += i;") - 1] == "#line 7"


def test_a_tile_is_as_large_as_the_language_says(cuda):
    sections = {"w[i]": 32, "w[i-2:i+2]": 36, "w[3*i]": 94, "w[0:7]": 8}
    for section, length in sections.items():
        body = f"#pragma hicuda shared alloc {section} copyin\n#pragma hicuda barrier\nv[i] = w[0];"
        assert f"float w_tile[{length}];" in cuda(
            "tblock(4) thread(32)", "over_tblock over_thread", "128", body
        )


def test_neighbouring_threads_copy_neighbouring_elements():
    source = preprocess(str(ROOT / "benchmarks/twins/matmul.c"), ("cc",), [], [])
    (made,) = translate([source]).generate()
    assert re.search(
        r"a_tile\[threadIdx.y\]\[threadIdx.x\] = a\[.*threadIdx.y\]\[k0 \+ .*threadIdx.x\];", made.device.text
    )
    assert made.device.text.count("__syncthreads") == 2


def test_an_upload_in_sight_uses_constant_memory(cuda):
    arguments = ("tblock(4) thread(32)", "over_tblock over_thread", "128", "v[i] = w[n];")
    assert "__constant__" in cuda(*arguments, before="#pragma hicuda constant copyin w[0:n]")
    assert "__constant__" not in cuda(*arguments)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_profile_counts_launches_and_bytes(backend, tmp_path):
    succeed(
        "hicupy", "cc", "--backend", backend, TESTS / "programs/classic/nowait_keeps_order.c", cwd=tmp_path
    )
    succeed("./a.out", cwd=tmp_path, HICUPY_PROFILE="profile.json")
    profile = json.loads((tmp_path / "profile.json").read_text())
    assert profile["backend"] == backend and profile["device"]
    assert [(kernel["name"], kernel["launches"]) for kernel in profile["kernels"]] == [
        ("reverse", 6),
        ("shift", 6),
    ]
    assert (profile["bytes_to_device"], profile["bytes_to_host"]) == (40000, 20000)
    assert re.search(r"(?m)^shift +6 ", execute("./a.out", cwd=tmp_path, HICUPY_PROFILE="1").stderr)


def test_a_block_number_past_32_bits_stays_whole(cuda):
    text = cuda("tblock(5000000000) thread(1)", "over_tblock(CYCLIC)", "128", "v[i] = 1;")
    assert "first_block_x + blockIdx.x" in text and "(unsigned)(first_block_x" not in text


def test_no_case_range_reaches_nvcc(cuda):
    body = "switch (i) { case 3 ... 9: v[i] = 1; }"
    assert "..." not in cuda("tblock(4) thread(32)", "over_tblock over_thread", "128", body)


@needs_nvcc
def test_nvcc_moves_no_large_offset_into_an_address(tmp_path):
    """What it left of the subscript would overflow, which only a GPU shows."""
    succeed("hicupy", "translate", TESTS / "programs/real_c/large_offsets.c", "-o", tmp_path / "out")
    ptx = succeed("nvcc", "-arch=sm_90", "-O3", "-ptx", tmp_path / "out/large_offsets.cu", "-o", "-")
    offsets = re.findall(r"(?:add\.s64\s.*, |\[%rd\d+\+)-?(\d+)", ptx)
    assert offsets and max(map(int, offsets)) < 1 << 24


def test_small_and_positive_offsets_stay_in_sight(cuda):
    body = "int *p = (int *)w, below = i - 70000; v[i] = p[below + 70000] + p[(i + 3) * 20000000 % 7];"
    assert "opaque" not in cuda("tblock(4) thread(32)", "over_tblock over_thread", "64", body)


@pytest.mark.parametrize("total", ["s += abs(i - n)", "s = abs(i - n) + s", "s = s + abs(i - n)"])
def test_a_sum_of_distances_is_one_instruction(cuda, total):
    body = f"int s = v[i]; {total}; v[i] = s;"
    text = cuda("tblock(4) thread(32)", "over_tblock over_thread", "128", body, before="int abs(int);")
    assert "add_distance(i, n, (unsigned)s)" in text


def test_a_temporary_cancels_from_the_subscript_of_a_tile(cuda):
    body = (
        "int first = n > 9 ? n : 0;\n#pragma hicuda shared alloc w[first:first+31] copyin\n"
        "#pragma hicuda barrier\nfor (int j = 0; j < 32; j++) v[i] += w[first + j];"
    )
    assert "w_tile[j]" in cuda("tblock(4) thread(32)", "over_tblock over_thread", "128", body)


def test_a_size_in_a_temporary_still_covers_its_loop(cuda):
    text = cuda("tblock(rows) thread(1)", "over_tblock", "rows", before="int rows = 2 * n + 1;")
    assert "for (" not in text
