"""Each line marked `// expect: CODE` draws that diagnostic, and no other line draws any."""

import re

import pytest
from support import TESTS, cases, execute

from hicupy.compiler import analyse
from hicupy.frontend.preprocess import preprocess


@pytest.mark.parametrize("case", cases("errors/*.c"))
def test_reports_exactly_the_marked_lines(case):
    lines = enumerate(case.text.splitlines(), start=1)
    marked = {(number, code) for number, line in lines for code in re.findall(r"// expect: ([\w-]+)", line)}
    assert marked, "an error case must mark at least one line"
    source = preprocess(str(case.sources[0]), ("cc",), [], case.inputs[1:])
    diagnostics = analyse([source]).report.diagnostics
    assert {(found.span.line, found.code) for found in diagnostics} == marked
    assert all(found.hint for found in diagnostics)


def test_a_diagnostic_shows_the_line_a_caret_and_a_way_out():
    done = execute(
        "hicupy", "cc", "--backend=cpu", "-c", "unknown_clause.c", "-o", "/dev/null", cwd=TESTS / "errors"
    )
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        "unknown_clause.c:9:55: error: unknown clause 'vectorize' [unknown-word]",
        "    9 | #pragma hicuda loop_partition over_tblock over_thread vectorize(4) // expect: unknown-word",
        "      |                                                       ^",
        "unknown_clause.c:9:55: note: expected one of: over_tblock, over_thread, reduction",
    ]
