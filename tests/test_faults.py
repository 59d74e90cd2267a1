"""`verify` reports just the lines marked `// fault: KIND VARIABLE: WORDS`, with fixes at `// fix: WORDS`."""

import re
import shutil

import pytest
from support import BACKENDS, TESTS, Case, cases, execute
from test_verify import findings_of

needs_clang = pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
OTHER_BUILDS = [["-O3", "-D_FORTIFY_SOURCE=2"], pytest.param(["-O2", "--host-cc=clang"], marks=needs_clang)]


def marks(case, pattern):
    lines = enumerate(case.text.splitlines(), start=1)
    return [
        (number, found) for number, line in lines for found in re.findall(pattern + r"(.*?)(?= //|$)", line)
    ]


def check_faults(case, findings):
    faults, expected = findings["faults"], marks(case, r"// fault: ([\w-]+) ([\w.]*): ")
    found = sorted((fault["line"], fault["kind"], fault["variable"] or "") for fault in faults)
    assert found == sorted((line, kind, name) for line, (kind, name, _) in expected)
    for line, (_, _, words) in expected:
        assert any(words in fault["message"] for fault in faults if fault["line"] == line), (line, words)
    for line, words in marks(case, "// fix: "):
        fixes = [fault["fix"]["message"] + "$" for fault in faults if fault["fix"]["line"] == line]
        assert any(words in fix for fix in fixes), (line, words)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", cases("faults/*.c"))
def test_each_fault_is_reported_once_and_the_other_kernels_are_checked(case, backend):
    findings = findings_of(*case.inputs, backend=backend)
    check_faults(case, findings)
    blamed = {fault["kernel"] for fault in findings["faults"]}
    for kernel in findings["kernels"]:
        assert kernel["passed"] == (kernel["name"] not in blamed) == bool(kernel["replayed"])


@pytest.mark.parametrize("options", OTHER_BUILDS)
def test_the_host_compiler_and_its_optimiser_make_no_difference(options):
    case = Case(TESTS / "faults/transfers.c")
    check_faults(case, findings_of(*case.inputs, *options))
    assert findings_of(TESTS / "programs/parallel/looks_like_a_fault.c", *options)["passed"]


@pytest.mark.parametrize("use", ["own[i] += own[i + 4]", "out[i] = own[i + 4]"])
def test_an_array_that_threads_fill_together_needs_a_shared_alloc(tmp_path, use):
    text = f"""int out[8];
    int main(void) {{
    #pragma hicuda kernel halve tblock(1) thread(8)
        int own[8] = {{0}};
    #pragma hicuda loop_partition over_thread
        for (int i = 0; i < 8; i++) own[i] = i;
    #pragma hicuda barrier
    #pragma hicuda loop_partition over_thread
        for (int i = 0; i < 4; i++) {use}, out[i + 4] = own[i];
    #pragma hicuda kernel_end
    }}"""
    (path := tmp_path / "halve.c").write_text(text)
    (fault,) = findings_of(path)["faults"]
    assert fault["fix"]["line"] == 4 and "'#pragma hicuda shared alloc own[*]'" in fault["fix"]["message"]
    path.write_text(text.replace(" = {0};", ";\n#pragma hicuda shared alloc own[*]"))
    assert findings_of(path)["passed"]


def test_a_report_shows_the_line_both_iterations_and_the_fix(tmp_path):
    name = 'a "histo\\gram"\xe9.c'
    (tmp_path / name).write_bytes(
        b"\xef\xbb\xbfint keys[9], bins[2]; /* \xe9 */\r\nint main(void) {\r\n"
        b"#pragma hicuda global alloc bins[*]\r\n"
        b"#pragma hicuda kernel tally tblock(2) thread(4)\r\n"
        b"#pragma hicuda loop_partition over_tblock over_thread\r\n"
        b"    for (int i = 0; i < 9; i++)\r\n        bins[keys[i]]++; // \xc3\xa9\r\n"
        b"#pragma hicuda kernel_end\r\n}\r\n"
    )
    done = execute("hicupy", "verify", "--backend=cpu", name, cwd=tmp_path, LC_ALL="C", PYTHONUTF8="0")
    assert done.returncode == 1
    assert done.stderr.encode("latin-1").decode().replace(name, "F").splitlines() == [
        "F:7: error: kernel 'tally' reads bins[0], which nothing has written on the device",
        "    7 |         bins[keys[i]]++; // \xe9",
        "F:3: note: add 'copyin' or 'clear' to this allocation, or upload it with "
        "'#pragma hicuda global copyin bins[*]'",
        "F:7: error: race on 'bins' in kernel 'tally': iteration i = 1 (thread 1 of block 0) updates "
        "bins[0], which iteration i = 4 (thread 0 of block 0) also updates",
        "    7 |         bins[keys[i]]++; // \xe9",
        "F:7: note: put '#pragma hicuda atomic' before this statement, "
        "or add 'reduction(+: bins[*])' on line 5",
    ]
    assert done.stdout.splitlines() == [
        "kernel tally: WRONG",
        "FAILED on the host's processor (cpu back end)",
    ]
