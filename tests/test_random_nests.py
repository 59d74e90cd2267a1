"""Random loop nests, geometries and tiles give what plain cc gives."""

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from nests import program
from support import BACKENDS, Case, succeed


@pytest.mark.parametrize("backend", BACKENDS)
@settings(
    max_examples=6,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(random=st.randoms(use_true_random=True))
def test_random_nests_match_the_sequential_program(backend, tmp_path, random):
    source = tmp_path / "nests.c"
    source.write_text(program(random))
    assert succeed("hicupy", "run", "--backend", backend, source) == Case(source).expected_output(tmp_path)
