import numpy as np

from simkit.space.frustum import Frustum, perspective
from simkit.space.transforms import compose, invert, quaternion_about


def test_no_box_with_a_point_in_sight_is_culled_and_most_others_are():
    rng = np.random.default_rng(0)
    eye = compose((1e7, 40, -3e6), quaternion_about((1, 2, 3), 70))
    clip_from_world = perspective(60, aspect=1.8, near_m=0.1, far_m=150) @ invert(eye)
    centers_m = eye[:3, 3] + rng.uniform(-150, 150, (3000, 3))
    points_m = centers_m[:, None] + rng.choice([-8, -3, 0, 3, 8], (3000, 200, 3))
    clip = points_m @ clip_from_world[:, :3].T + clip_from_world[:, 3]
    visible = (np.abs(clip[..., :3]) <= clip[..., 3:]).all(axis=-1).any(axis=-1)
    kept = Frustum(clip_from_world).sees_boxes(centers_m, (8, 8, 8))
    assert visible.sum() > 200 and kept[visible].all() and kept[~visible].mean() < 0.02
