import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simkit as sk


def test_the_box_from_95_to_105_puts_102_at_2():
    by_corner = sk.SimBox.from_min_corner((95, -5, -5), size_m=(10, 10, 10))
    for box in (by_corner, sk.SimBox(center_m=(100, 0, 0), size_m=(10, 10, 10))):
        render_m = box.to_render((102, 0, 0))
        assert render_m.dtype == np.float32 and render_m.tolist() == [2, 0, 0]
        assert box.to_world((2, 0, 0)).tolist() == [102, 0, 0]
        assert box.contains((102, 0, 0)) is True
        assert box.contains([(95, 5, -5), (105.001, 0, 0)]).tolist() == [True, False]


@given(st.floats(-1e10, 1e10), st.floats(-2048, 2048))
def test_render_coordinates_are_as_good_far_out_as_at_home(center_m, offset_m):
    world_m = center_m + offset_m
    render_m = sk.SimBox((center_m, 0, 0)).to_render((world_m, 0, 0))[0]
    error_m = abs(Fraction(float(render_m)) - (Fraction(world_m) - Fraction(center_m)))
    assert error_m <= np.spacing(np.float32(2048)) / 2


def test_the_box_keeps_its_own_copy_of_its_centre():
    center_m = np.array([1.0, 2.0, 3.0])
    box = sk.SimBox(center_m)
    center_m[0] = 99
    assert box.center_m.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="read-only"):
        box.center_m[0] = 99


@pytest.mark.parametrize(
    "bad",
    [(math.nan, 0, 0), (0, math.inf, 0), (1, 2), [[[1, 2, 3]]], "abc", None, [(1, 2, 3), (4,)]],
)
def test_a_bad_point_is_refused(bad):
    box = sk.SimBox((1, 2, 3))
    for call in (sk.SimBox, box.to_render, box.to_world, box.contains, box.recenter):
        with pytest.raises(sk.SimkitError):
            call(bad)
    assert box.center_m.tolist() == [1, 2, 3]


@pytest.mark.parametrize("size_m", [(0, 1, 1), (1, -1, 1), (1, 1, math.inf)])
def test_a_size_must_be_positive(size_m):
    with pytest.raises(sk.SimkitError, match="size_m"):
        sk.SimBox(size_m=size_m)
