import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from simkit.space import transforms

TURNS = list(Rotation.random(40, random_state=3))


def test_matrices_and_products_agree_with_scipy():
    for a, b in zip(TURNS, reversed(TURNS), strict=True):
        product = transforms.quaternion_product(a.as_quat(), b.as_quat())
        assert transforms.compose((0, 0, 0), product)[:3, :3] == pytest.approx((a * b).as_matrix())


def test_decompose_undoes_compose_and_invert_cancels_it():
    for turn in TURNS:
        matrix = transforms.compose((-7.3, 1e6, 0.1), turn.as_quat(), (-2, 0.5, 3))
        assert transforms.compose(*transforms.decompose(matrix)) == pytest.approx(matrix)
        assert transforms.invert(matrix) @ matrix == pytest.approx(np.eye(4), abs=1e-8)


@pytest.mark.parametrize("direction", [(1, 2, -3), (0, 1, 0), (0, -5, 0), (0, 0, 1), (-1, 0, 0)])
def test_looking_turns_minus_z_onto_the_direction(direction):
    ahead = Rotation.from_quat(transforms.looking(direction)).apply((0, 0, -1))
    assert ahead == pytest.approx(np.divide(direction, np.linalg.norm(direction)))
