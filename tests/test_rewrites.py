"""Rewrite rules by users: what they change, what they refuse, and how they travel through a build."""

import json
import random
import re
from functools import cache

import pytest
from support import BACKENDS, ROOT, TESTS, Case, execute, succeed

from hicupy import steering
from hicupy.compiler import analyse
from hicupy.diagnostics import ProgramError
from hicupy.frontend.preprocess import Source, preprocess
from hicupy.rewrites.files import load
from hicupy.rewrites.reading import rules_in
from hicupy.steering import RuleFile, Steering
from hicupy.verify.report import Fault, Findings
from hicupy.verify.rewritten import name_rules

PROGRAM = TESTS / "rewrites/program.c"
FILES = [TESTS / "rewrites/own.rules", ROOT / "examples/exact.rules", ROOT / "examples/rounding.rules"]
FLAGS = [f"--rules={path}" for path in FILES]
SQUARE = "rule square(double x) when pure(x) { pow(x, 2) } => { x * x }\n"

SMALL = """double pow(double, double);
int printf(const char *, ...);
struct pair { int a, b; } pairs[8];
double d[8];
int n[8];
int bump(int *p) { return ++*p; }
int main(void)
{
    const int fixed = n[0];
    int total = 0;
#pragma hicuda kernel small tblock(1) thread(8)
#pragma hicuda loop_partition over_thread reduction(+: total)
    for (int i = 0; i < 8; i++) {
        d[i] = pow(i, 2);
        n[i] = bump(&n[i]) * 2 + pairs[i].a - fixed;
        total = total + (i ^ 5);
        for (int j = 0; j < 4; j++) {
            n[i] = j + 1;
            d[i] += n[i];
        }
    }
#pragma hicuda kernel_end
    printf("%g %d\\n", d[3], total);
}
"""
AUTO = re.sub("#pragma hicuda loop_partition.*", "", SMALL).replace("tblock(1) thread(8)", "auto")


def in_memory(text):
    return (RuleFile("my.rules", f'# 1 "my.rules"\n{text}\n'),)


def compiled(rules, program=SMALL, disabled=()):
    source = Source("small.c", f'# 1 "small.c"\n{program}', ("cc",), ())
    source.steering = Steering(disabled, rule_files=in_memory(rules))
    rules_in(source.steering.rule_files)
    return analyse([source])


def test_decisions_are_those_marked():
    source = preprocess(str(PROGRAM), ("cc",), [], [])
    source.steering = Steering(rule_files=load(tuple(map(str, FILES)), ("cc",)))
    decisions = [decision for kernel in analyse([source]).kernels for decision in kernel.decisions]
    lines = PROGRAM.read_text().splitlines()
    marks = [(n, re.search(r"// (applied|refused): (\w+):? ?(.*)", line)) for n, line in enumerate(lines, 1)]
    marks = [(n - ("loop_partition" in lines[n - 2]), *mark.groups()) for n, mark in marks if mark]
    assert len(marks) > 25
    for line, outcome, rule, reason in marks:
        texts = [d.text for d in decisions if (d.span.line, d.outcome, d.rule) == (line, outcome, rule)]
        assert any(reason in text for text in texts), (line, rule, texts)


@pytest.mark.parametrize("backend", BACKENDS)
def test_rewritten_program_prints_the_same(backend, tmp_path):
    Case(PROGRAM).require_support(backend)
    printed = succeed("hicupy", "run", "--backend", backend, *FLAGS, PROGRAM)
    assert printed == Case(PROGRAM).expected_output(tmp_path)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_wrong_rule_reaches_the_link_and_verify_names_it(backend, tmp_path):
    """The kernel's callee is in another file, so only the link can compile it."""
    (tmp_path / "main.c").write_text(SMALL.replace("pow(i, 2)", "area(i)").replace("pow(double, ", "area("))
    (tmp_path / "area.c").write_text("#include <math.h>\ndouble area(double r) { return pow(r, 2); }\n")
    (tmp_path / "two.h").write_text("#define TWO 2\n")
    wrong = '#include "two.h"\n// \xe9\nrule doubled(double x) when pure(x) { pow(x, TWO) } => { x + x }\n'
    (tmp_path / "my own.rules").write_bytes(b"\xef\xbb\xbf" + wrong.replace("\n", "\r\n").encode("latin-1"))
    cc = ["hicupy", "cc", "--backend", backend, "--verify"]
    succeed(*cc, "--rules", "my own.rules", "-MMD", "-c", "main.c", "area.c", cwd=tmp_path)
    assert {"my\\ own.rules:", "two.h:"} <= set((tmp_path / "main.d").read_text().splitlines())
    (tmp_path / "my own.rules").unlink()
    succeed(*cc, "main.o", "area.o", "-o", "program", cwd=tmp_path)
    assert succeed(tmp_path / "program") == "16 28\n"  # the original has 9 + 10
    done = execute("hicupy", "verify", "--backend", backend, "--json", "program", cwd=tmp_path)
    (fault,) = json.loads(done.stdout)["faults"]
    assert (done.returncode, fault["variable"], fault["rules"]) == (1, "d", ["doubled"])
    assert "'doubled' (area.c:2)" in fault["message"]


def test_listing_and_turning_off(tmp_path):
    (tmp_path / "my.rules").write_text(SQUARE)
    (tmp_path / "small.c").write_text(SMALL)
    explain = ["hicupy", "explain", "--rules", "my.rules"]
    listed = json.loads(succeed(*explain, "--list-rules", "--json", cwd=tmp_path))
    assert listed["square"] == "pow(x, 2) => x * x (my.rules:1)" and "unroll" in listed
    told = succeed(*explain, "--disable-rule", "square", "small.c", cwd=tmp_path)
    assert re.search("rules refused\n +line 14 +square +it is turned off", told)
    misspelt = execute(*explain, "--disable-rule", "sqare", "small.c", cwd=tmp_path)
    assert misspelt.returncode == 2 and "did you mean 'square'?" in misspelt.stderr
    missing = execute("hicupy", "cc", "--rules", "no.rules", "-c", "small.c", cwd=tmp_path)
    assert missing.returncode == 2 and "no.rules: no such rule file" in missing.stderr


def test_steering_of_older_objects_is_read():
    assert steering.from_json([["unroll"], "", []]) == Steering(("unroll",))
    given = Steering(rule_files=(RuleFile("a", "b", ("c",)),))
    assert steering.from_json(json.loads(json.dumps(given))) == given


def test_rules_in_use_change_a_fingerprint():
    program = "int a[8];\nvoid f(void) {\n#pragma hicuda kernel k\na[0] = 1;\n#pragma hicuda kernel_end\n}\n"

    def fingerprint(rules, *disabled):
        return compiled(rules, program, disabled).kernels[0].unit.settings.fingerprints["k"]

    assert fingerprint(SQUARE) == fingerprint(SQUARE.replace(" => ", "\n=>"))
    assert fingerprint(SQUARE) != fingerprint(SQUARE.replace("*", "+"))
    assert fingerprint(SQUARE) != fingerprint(SQUARE, "square")


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("rule r(int a, int b) { a + (b ^ 5) } => { (b ^ 5) + a }", "the form of a reduction"),
        (
            "rule r(expr i, stmt A) { for (i = 0; i < 8; i++) A; } => { n0(); for (i = 1; i < 8; i++) A; }",
            "to other threads",
        ),
        (
            "rule r(expr i, stmt A) { for (i = 0; i < 8; i++) A; } => { for (i = 0; i * i < 64; i++) A; }",
            "could not be partitioned",
        ),
    ],
)
def test_partitioned_loops_keep_their_meaning(rule, reason):
    program = SMALL.replace("int main", "void n0(void) { n[0]++; }\nint main")
    (decision,) = compiled(rule, program).kernels[0].decisions
    assert decision.outcome == "refused" and reason in decision.text


HOIST = "{ for (j = 0; j < 4; j++) { x = e; A; } } => { x = e; for (j = 0; j < 4; j++) A; }"
MISTAKES = [
    ("", "rule-syntax", "holds no rule"),
    ("square(double x) { x + 0 } => { x }", "rule-syntax", "expected a rule"),
    ("rule (int x) { x + 0 } => { x }", "rule-syntax", "the rule's name"),
    ("rule r(x) { x + 0 } => { x }", "rule-syntax", "does not declare a metavariable"),
    ("rule r(int x, expr x) { x + 0 } => { x }", "rule-syntax", "listed twice"),
    ("rule r(int x) { x + 0 } -> { x }", "rule-syntax", "'=>'"),
    ("rule r(int x) { x + 0 } => { x", "rule-syntax", "not closed"),
    ("rule r(int x) { x + } => { x }", "rule-syntax", "not C"),
    ("rule r(int x) { x = 1 x = 2; } => { }", "rule-syntax", "not understood"),
    ("rule r(int x) { x = 1; } => { return; }", "rule-syntax", "cannot hold 'return'"),
    ("rule r(int x) { x++;\n#pragma hicuda barrier\n x++; } => { }", "rule-syntax", "a directive"),
    ("rule r(expr x) { x } => { x + 0 }", "rule-syntax", "everywhere"),
    ("int f(void) { return 1; }", "rule-syntax", "cannot define a function"),
    ("rule unroll(int x) { x + 0 } => { x }", "rule-name", "is taken"),
    (SQUARE + SQUARE, "rule-name", "already"),
    ("rule r(int x) when pur(x) { x + 0 } => { x }", "rule-condition", "did you mean 'pure'"),
    ("rule r(int x) when mentions(x) { x + 0 } => { x }", "rule-condition", "these arguments"),
    ("rule r(int x) { x + 0 } => { y }", "rule-unbound", "'y' is not a metavariable"),
    ("rule r(int x, int y) { x + 0 } => { y }", "rule-unbound", "does not use 'y'"),
    ("rule r(double x) { pow(x, 2) } => { sqr(x) }", "rule-unbound", "calls 'sqr'"),
    ("rule r(double x) { sin(x) } => { x % 2 }", "rule-type", "'%'"),
    ("rule r(double x) { sin(x) } => { cos(x, x) }", "rule-type", "2 arguments"),
    ("rule r(int x) { x / 4 } => { x * 0.25 }", "rule-type", "'int' by one of type 'double'"),
    ("rule r(expr x) { x.a } => { x }", "rule-type", "'struct pair'"),
    ("rule r(expr x) { x.a } => { x.c }", "rule-type", "no member 'c'"),
    ("rule r(expr x) { pow(x, 2) } => { x[0] }", "rule-type", "not an array"),
    ("rule r(expr x) { pow(x, 2) } => { bump(x) }", "rule-type", "where 'int *' is needed"),
    ("rule r(expr x) { x ^ 5 } => { (x + 1)++ }", "rule-type", "not a variable"),
    ("rule r(expr x, expr y) { x - y } => { x + (y = 0) }", "rule-type", "changes a constant"),
    ("rule r(int x, stmt A) { if (x) A; } => { x = A; }", "rule-type", "stands for statements"),
    ("rule r(int x) { x + 0 } => { x; }", "rule-type", "one side"),
    ("rule r(int x) { x * 2 } => { x + x }", "rule-side-effect", "repeat"),
    ("rule r(int x) { x * 2 } => { 0 }", "rule-side-effect", "lose"),
    ("rule r(int x, int y) { x + y } => { y ? x + y : 0 }", "rule-side-effect", "move"),
    ("rule r(int x, int y) { x = y; } => { int y = 1; x = y; }", "rule-capture", "capture"),
    (f"rule r(expr j, expr x, expr e, stmt A) {HOIST}", "rule-capture", "'j' outside its scope"),
    ("rule r(int x, int y) { x ^ y } => { y ^ x }", "rule-endless", "'r' never ends: the code comes back"),
    ("rule r(int x, int y) { x ^ y } => { x ^ (y + 1) }", "rule-endless", "after 100 rounds"),
    ("rule r(int x, int y) { x ^ y } => { (x ^ y) | (x ^ y) }", "rule-endless", "keeps growing"),
    ("rule r(expr x, expr y) { x += y; } => { x += y; x += 0; }", "rule-endless", "keeps growing"),
]


@pytest.mark.parametrize(("text", "code", "words"), MISTAKES)
def test_mistakes(text, code, words):
    with pytest.raises(ProgramError) as raised:
        compiled(text)
    assert re.match(rf"my.rules:\d+:\d+: error: .* \[{code}\]\n.*: note: ", str(raised.value))
    assert words in str(raised.value)


def test_all_mistakes_of_a_file_are_reported():
    with pytest.raises(ProgramError) as raised:
        rules_in(in_memory("rule a(x) { x + 0 } => { x }\n" + SQUARE + "rule b(int x) { x + 0 } => { y }"))
    assert re.findall(r"my.rules:(\d):\d+: error", str(raised.value)) == ["1", "3"]


def test_a_fault_names_only_the_users_rules():
    findings = Findings(faults=[Fault("small.c", 11, "wrong", "small")])
    name_rules(findings, compiled(SQUARE, AUTO).kernels)
    assert findings.faults[0].rules == ("square",)


def test_a_wrong_rule_is_an_error_in_an_auto_region_too():
    with pytest.raises(ProgramError, match="rule-side-effect"):
        compiled("rule r(int x) { x * 2 } => { x + x }", AUTO)


@cache
def _words():
    texts = [re.sub(r"(?m)//.*|^#.*", "", path.read_text()).replace("uint32_t", "unsigned") for path in FILES]
    rules = [f"rule {rule}" for text in texts for rule in text.split("rule ")[1:]]
    return [re.findall(r"[\w.]+|=>|[-+^=!&|<>]+|\S", rule) for rule in rules]


def damaged(rng):
    words = list(rng.choice(_words()))
    for _ in range(rng.choice([1, 1, 2, 3])):
        place = rng.randrange(len(words))
        source = rng.choice([words, words, rng.choice(_words()), list("\"'@\\[]{}:.*&")])
        words[place : place + rng.randrange(2)] = rng.choices(source, k=rng.randrange(2))
    return " ".join(words)


def test_damaged_files_get_errors_with_places():
    rng, refused = random.Random(1), 0
    for _ in range(300):
        try:
            rules_in(in_memory(damaged(rng)))
        except ProgramError as error:
            assert re.match(r"my.rules:1:\d+: error: ", str(error))
            refused += 1
    assert refused > 100
