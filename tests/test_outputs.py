"""Printed numbers may differ by rounding; nothing else may."""

import pytest

from hicupy.verify.outputs import compare_outputs


@pytest.mark.parametrize(
    ("expected", "actual", "agree"),
    [
        ("sum 1.2345\n", "sum 1.2346\n", True),
        ("sum 1.2345\n", "sum 1.2348\n", False),
        ("1000000.0\n", "1000001.5\n", True),
        ("count 1000000\n", "count 1000001\n", False),
        ("x =  0.000\n", "x = -0.000\n", True),
        ("9.99999e+09\n", "1e+10\n", True),
        ("nan\n", "-nan\n", True),
        ("nan\n", "1.0\n", False),
        ("inf\n", "1e38\n", False),
        ("0x1.000002p+0\n", "0x1p+0\n", True),
        ("run1.5\n", "run1.6\n", False),
        ("1.0 2.0\n", "1.0\n", False),
        ("a\nb\n", "a\n", False),
        ("a\n", "a", False),
    ],
)
def test_outputs_agree_up_to_rounding(tmp_path, expected, actual, agree):
    (tmp_path / "expected").write_text(expected)
    (tmp_path / "actual").write_text(actual)
    compared = compare_outputs(tmp_path / "expected", tmp_path / "actual", 1e-5, 0, None)
    assert (compared.difference is None) == agree


def test_integer_kernels_leave_no_tolerance(tmp_path):
    (tmp_path / "expected").write_text("1.2345\n")
    (tmp_path / "actual").write_text("1.2346\n")
    assert compare_outputs(tmp_path / "expected", tmp_path / "actual", 0, 0, None).difference
