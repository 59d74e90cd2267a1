"""A quick slice of the random tests. docs/testing.md has the commands for long runs."""

import pytest
from fuzz.check import Checker
from fuzz.damage import EVERY_DIRECTIVE, answer, damaged
from fuzz.dice import Dice, simpler
from fuzz.program import FAMILIES, Program, program
from hypothesis import HealthCheck, given, note, settings
from hypothesis import strategies as st
from support import BACKENDS


@st.composite
def programs(draw):
    """Hypothesis rolls the dice, and so can shrink a program that fails."""
    return program(Dice(lambda sides: draw(st.integers(0, sides - 1))))


@pytest.fixture(scope="module")
def on_cpu(tmp_path_factory):
    return Checker("cpu", tmp_path_factory.mktemp("checker"))


@pytest.fixture(scope="module", params=BACKENDS)
def checker(request, on_cpu, tmp_path_factory):
    return on_cpu if request.param == "cpu" else Checker(request.param, tmp_path_factory.mktemp("checker"))


@pytest.mark.filterwarnings("ignore:The recursion limit")  # the compiler raises it
@settings(
    max_examples=6, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(made=programs())
def test_random_programs_print_what_cc_prints(checker, made):
    note(made.text)
    outcome = checker.check(made)
    assert not outcome.kind, outcome.detail


@pytest.mark.parametrize("family", dict.fromkeys(FAMILIES), ids=lambda family: family.__name__)
def test_each_family_prints_what_cc_prints(checker, family):
    outcome = checker.check(program(Dice.seeded(1), [family], kernels=1 + FAMILIES.count(family) // 3))
    assert not outcome.kind, outcome.detail


def test_a_wrong_program_is_noticed(on_cpu):
    code = """#include <stdio.h>
    int a[9] = {1}, next[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    int main(void) {
    #pragma hicuda kernel chain tblock(8) thread(1)
    #pragma hicuda loop_partition over_tblock
        for (int i = 0; i < 8; i++) a[next[i]] = a[i];
    #pragma hicuda kernel_end
        return printf("%d\\n", a[8]) < 0;
    }"""
    assert on_cpu.check(Program(code)).kind == "mismatch"


def test_a_failing_program_shrinks():
    def fails(rolls):
        dice = Dice.replaying(rolls)
        return dice.rolls if "hicuda barrier" in program(dice).text else None

    original = next(filter(None, (fails(range(n, 5000, 7)) for n in range(100))))
    *_, simplest = simpler(original, fails)
    assert fails(simplest) and sum(map(bool, simplest)) <= 6 < sum(map(bool, original))


def test_the_undamaged_program_is_accepted(on_cpu):
    assert answer(EVERY_DIRECTIVE.read_text(), on_cpu).detail == "accepted"


def test_damage_draws_a_diagnostic_or_is_harmless(on_cpu):
    outcomes = {seed: answer(damaged(Dice.seeded(seed)), on_cpu) for seed in range(60)}
    assert not {seed: outcome for seed, outcome in outcomes.items() if outcome.kind}
    assert sum(outcome.detail == "refused" for outcome in outcomes.values()) > 30
