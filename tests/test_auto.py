"""`auto` regions print what plain cc prints, and divide exactly the loops that they should.

In a case, `// divided` marks a loop that threads must share, and `// sequential: TEXT` one that must
stay as it is, for a reason that holds the text.
"""

import json
import re

import pytest
from support import BACKENDS, TESTS, Case, cases, succeed

CASES = cases("auto/*.c")
# For time. The random programs take these rules and `auto` together.
FEWER_VERSIONS = "--disable-rule=unroll,coarsen,vectorise,stage,transpose"


def profile_of(program, folder, *arguments):
    output = succeed(program, *arguments, HICUPY_PROFILE=str(folder / "profile.json"))
    return output, json.loads((folder / "profile.json").read_text())


@pytest.mark.parametrize("case", CASES)
def test_divides_the_marked_loops(case):
    kernels = json.loads(succeed("hicupy", "explain", "--json", FEWER_VERSIONS, *case.inputs))["kernels"]
    loops = [loop for kernel in kernels for loop in kernel["loops"]]
    wrong = []
    for number, line in enumerate(case.text.splitlines(), start=1):
        if marker := re.search(
            r"; +// (?:divided|sequential: (.*))|[{)] +// (?:divided|sequential: (.*))", line
        ):
            reason, here = marker[1] or marker[2], [loop for loop in loops if loop["place"]["line"] == number]
            divided = any(loop["divided"] for loop in here)
            if (divided or all(reason not in loop["text"] for loop in here)) if reason else not divided:
                wrong.append((number, [loop["text"] for loop in here]))
    assert not wrong, "\n".join(map(str, wrong))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", CASES)
def test_prints_what_the_sequential_program_prints(case, backend, tmp_path):
    case.require_support(backend)
    succeed("hicupy", "cc", "--backend", backend, FEWER_VERSIONS, *case.inputs, "-o", tmp_path / "program")
    output, profile = profile_of(tmp_path / "program", tmp_path)
    assert output == case.expected_output(tmp_path)
    # A region with a divided loop must not always have fallen back to the host.
    regions = re.findall(r"(?s)kernel (\w+) auto(.*?)kernel_end", case.text)
    assert {name for name, text in regions if "// divided" in text} <= {k["name"] for k in profile["kernels"]}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["host_code", "rounded_sums"])
def test_passes_verify(name, backend):
    assert "PASSED" in succeed(
        "hicupy", "verify", "--backend", backend, FEWER_VERSIONS, TESTS / f"auto/{name}.c"
    )


def test_verify_accepts_a_region_that_stays_on_the_host(tmp_path):
    (source := tmp_path / "chain.c").write_text(
        """#include <stdio.h>
        int main(void) {
            int v[99] = {1};
        #pragma hicuda kernel chain auto
            for (int i = 1; i < 99; i++) v[i] = v[i - 1] * 3 % 101;
        #pragma hicuda kernel_end
            return printf("%d\\n", v[98]) < 0;
        }"""
    )
    printed = succeed("hicupy", "verify", "--backend=cpu", source)
    assert "'chain' launched nothing" in printed and "1 line(s) compared" in printed


def test_only_the_link_sees_the_callees_of_another_file(tmp_path):
    case = Case(TESTS / "auto/two_files.d")
    succeed("hicupy", "cc", "--backend=cpu", "-c", *case.sources, cwd=tmp_path)
    succeed("hicupy", "cc", "--backend=cpu", "main.o", "other.o", "-o", "program", cwd=tmp_path)
    output, profile = profile_of(tmp_path / "program", tmp_path)
    assert output == case.expected_output(tmp_path)
    # The array is filled on the device, so it is never uploaded.
    assert (profile["kernels"][0]["launches"], profile["bytes_to_device"]) == (2, 0)
