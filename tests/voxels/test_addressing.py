import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simkit import SimkitError, voxels

DIMS = st.tuples(*[st.integers(1, 40)] * 3)
COORDINATE_M = st.floats(-(2.0**51), 2.0**51) | st.floats(-40, 40)
STEPS = [(0, 1, 0), (0, -1, 0), (1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1)]


@given(DIMS)
def test_the_index_is_numpys_own_for_an_array_y_z_x(dims):
    width, height, length = dims
    indices = np.arange(width * height * length)
    y, z, x = np.unravel_index(indices, (height, length, width))
    positions = np.column_stack([x, y, z])
    assert np.array_equal(voxels.block_index(positions, dims), indices)
    assert np.array_equal(voxels.block_position(indices, dims), positions)


def test_chunks_are_found_by_floor():
    points_m = [(-1, 0, 0), (-16, 0, 0), (-17, 0, 0), (-1e-300, 0, -5e-324), (0, 9, -0.5)]
    assert voxels.chunk_coords(points_m).tolist() == [[-1, 0], [-1, 0], [-2, 0], [-1, -1], [0, -1]]


@given(st.tuples(*[COORDINATE_M] * 3), DIMS)
def test_a_point_splits_exactly_and_joins_again(point_m, dims):
    chunk, position = voxels.split_position(point_m, dims)
    assert chunk.tolist() == [Fraction(point_m[axis]) // dims[axis] for axis in (0, 2)]
    cell = [*map(math.floor, point_m)]
    assert voxels.global_position(chunk, position, dims).tolist() == cell
    assert voxels.block_translation(chunk, position, dims).tolist() == [n + 0.5 for n in cell]


@given(st.tuples(*[st.integers(-50, 50)] * 3), st.integers(0, 5), DIMS)
def test_a_neighbour_is_one_step_away_across_any_border(cell, face, dims):
    beyond = voxels.neighbour(*voxels.split_position(cell, dims), face, dims)
    assert voxels.global_position(*beyond, dims).tolist() == np.add(cell, STEPS[face]).tolist()


@pytest.mark.parametrize(
    "call",
    [
        lambda: voxels.block_index((16, 0, 0)),
        lambda: voxels.block_index((0, -1, 0)),
        lambda: voxels.block_index((0.5, 0, 0)),
        lambda: voxels.block_index((0, 0, 0), (0, 1, 1)),
        lambda: voxels.block_position(4096),
        lambda: voxels.chunk_coords((math.nan, 0, 0)),
        lambda: voxels.chunk_coords((1e300, 0, 0)),
        lambda: voxels.neighbour((0, 0), (0, 0, 0), 6),
    ],
)
def test_what_is_outside_is_refused(call):
    with pytest.raises(SimkitError):
        call()
