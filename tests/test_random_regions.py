"""Random kernels without a geometry give what plain cc gives.

`REGION_SEEDS=100-120` tries those seeds instead of the few that reach every version between them.
"""

import os
from random import Random

import pytest
from regions import Kernel, program
from support import BACKENDS, Case, succeed

SEEDS = [5, 6, 7, 26, 36]
if wanted := os.environ.get("REGION_SEEDS"):
    SEEDS = range(*map(int, wanted.split("-")))


@pytest.mark.parametrize("backend", BACKENDS)
def test_random_regions_match_the_sequential_program(backend, tmp_path):
    source = tmp_path / "regions.c"
    source.write_text(program([Kernel(Random(seed), f"seed_{seed}") for seed in SEEDS]))
    output = succeed("hicupy", "run", "--backend", backend, "--disable-rule=fill-device", source)
    assert output == Case(source).expected_output(tmp_path)
