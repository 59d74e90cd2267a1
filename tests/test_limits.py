"""Generated code is long and deep. It compiles in linear time, up to limits that are refused clearly."""

import sys

import pytest
from support import Case, execute, succeed

from hicupy.compiler import Translation
from hicupy.frontend.lexer import MAX_NESTING
from hicupy.frontend.preprocess import preprocess
from hicupy.ir.depth import MAX_DEPTH, deep
from hicupy.passes.context import Context

PROGRAM = """int printf(const char *, ...);
int in[64], out[64];
{before}
int main(void)
{{
    for (int i = 0; i < 64; i++) in[i] = i * 37 % 101;
#pragma hicuda kernel big tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++) {{
        int x = in[i], y = 0;
        {body}
        out[i] = y;
    }}
#pragma hicuda kernel_end
    for (int i = 0; i < 64; i++) printf("%d\\n", out[i]);
    return 0;
}}
"""


def program(body, before=""):
    return PROGRAM.format(body=body, before=before)


def each(text, count, separator=" "):
    return separator.join(text.format(n=n, next=n + 1) for n in range(count))


def long_sum(count):
    return program("y = " + each("x * {n}", count, " + ") + ";")


def else_if_chain(count):
    return program(each("if (x * 9 == {n}) {{ int t = x + {n}; y = t; }}", count, "\nelse "))


def nested_blocks(count):
    return program("if (x) { y++;" * count + "}" * count)


SHAPES = {
    "sum": long_sum,
    "subscript": lambda count: program("y = in[(" + each("x", count, " + ") + ") % 64];"),
    "else_if": else_if_chain,
    "choices": lambda count: program("y = " + each("x == {n} ? {next} :", count) + " 0;"),
    "conjunction": lambda count: program("if (" + each("x != {n}", count, " && ") + ") y = 1;"),
    "blocks": nested_blocks,
    "switch": lambda count: program(
        "switch (x) {" + each("case {n}: ; int t{n} = x; y = t{n}; break;", count) + "}"
    ),
    "statements": lambda count: program(each("int t{n} = y ^ x; y = t{n} + {n};", count, "\n")),
    "call_chain": lambda count: program(
        f"y = f{count}(x);",
        "int f0(int x) { return x; }" + each("int f{next}(int x) {{ return f{n}(x) + in[x % 64]; }}", count),
    ),
    "host_functions": lambda count: program(
        "y = x;", each("int g{n}; int f{n}(int x) {{ return g{n} += x; }}", count, "\n")
    ),
    "kernels": lambda count: program(
        "y = x;",
        "void many(int n) { int j;\n"
        + each(
            "#pragma hicuda kernel k{n} tblock(1) thread(64)\n#pragma hicuda loop_partition over_thread\n"
            "for (j = 0; j < n; j++) out[j] += {n};\n#pragma hicuda kernel_end\n",
            count // 10,
            "",
        )
        + "}",
    ),
}


def written(text, folder):
    (folder / "big.c").write_text(text)
    return folder / "big.c"


@deep
def work_to_translate(path):
    """Counts calls, of Python and C functions, since time would vary with the machine's load."""
    source, calls = preprocess(str(path), ("cc",), [], []), 0

    def count(frame, event, argument):
        nonlocal calls
        calls += 1

    translation = Translation([source], complete=True)
    sys.setprofile(count)
    try:
        translation.read(source)
        translation.compile_kernels(source, Context(translation.program, translation.report))
        generated = Translation.generate.__wrapped__(translation)
    finally:
        sys.setprofile(None)
    assert generated[0].device and not translation.report.diagnostics
    return calls


@pytest.mark.parametrize("shape", SHAPES)
def test_work_grows_linearly(shape, tmp_path):
    small, large = (work_to_translate(written(SHAPES[shape](count), tmp_path)) for count in (50, 200))
    assert large < 4.4 * small


@pytest.mark.parametrize("text", [long_sum(5000), else_if_chain(1000)], ids=["sum", "else_if"])
def test_generated_code_runs(text, tmp_path):
    path = written(text, tmp_path)
    assert succeed("hicupy", "run", "--backend=cpu", "-O0", path) == Case(path).expected_output(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (program("y = " + each("x", MAX_DEPTH + 1, "+") + ";"), f"nest more than {MAX_DEPTH:,} deep"),
        (program("y = (" + each("x", MAX_DEPTH + 1, ",") + ");"), f"nest more than {MAX_DEPTH:,} deep"),
        (program("if (x) ; else " * MAX_DEPTH + ";"), f"nests more than {MAX_DEPTH:,} deep"),
        (
            program("y = " + "(" * MAX_NESTING + "x" + ")" * MAX_NESTING + ";"),
            f"more than {MAX_NESTING} deep",
        ),
    ],
    ids=["sum", "commas", "else_if", "brackets"],
)
def test_deeper_code_is_refused_at_its_line(text, message, tmp_path):
    done = execute("hicupy", "translate", written(text, tmp_path), "-o", tmp_path / "out")
    assert done.returncode == 1
    assert "big.c:11:" in done.stderr and message in done.stderr
