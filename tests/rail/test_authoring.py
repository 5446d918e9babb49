import numpy as np
import pytest
from scipy.special import fresnel

from simkit import SimkitError
from simkit.rail import TrackBuilder, generate_track


def test_a_transition_is_the_clothoid_of_the_fresnel_integrals():
    track, scale_m = TrackBuilder().transition(400, 250).build(), np.sqrt(np.pi * 400 * 250)
    along_m = np.linspace(0, 400, 17)
    sine, cosine = fresnel(along_m / scale_m)
    expected_m = scale_m * np.column_stack([cosine, 0 * sine, -sine])
    assert np.abs(track.pose(along_m)[:, :3, 3] - expected_m).max() < 1e-6


def test_a_full_circle_closes_and_leans_inwards():
    track = TrackBuilder().left(500, 360, cant_m=0.15).build()
    assert track.pose(track.length_m)[:3, 3] == pytest.approx((0, 0, 0), abs=1e-6)
    assert track.pose(1000)[1, 0] == pytest.approx(0.15 / 1.5, rel=0.01)  # The right rail is up.


def test_a_fitted_line_passes_through_its_waypoints():
    waypoints_m = [(0, 0, 0), (900, 8, -300), (1500, 14, 400), (3000, 2, 500)]
    names = dict(enumerate("ABCD"))
    track = TrackBuilder.through(waypoints_m, names).build()
    at_m = track.pose([station.chainage_m for station in track.stations])[:, :3, 3]
    assert np.abs(at_m - waypoints_m).max() < 0.01
    assert track._repr_png_()


@pytest.mark.parametrize("seed", [0, 7])
def test_a_generated_line_is_long_diagonal_curved_and_graded(seed):
    track = generate_track(seed)
    along_m = np.geomspace(10e3, 10_000e3, 2000)
    assert (np.abs(track.pose(along_m)[:, 0:3:2, 3]) > along_m[:, None] / 2).all()
    assert np.ptp(track.curvature(along_m)) > 1e-4 and np.ptp(track.gradient(along_m)) > 0.01


@pytest.mark.parametrize(
    "call",
    [
        lambda line: line.straight(-1),
        lambda line: line.left(0, 90),
        lambda line: line.left(300, 1, transition_m=200),
        lambda line: line.gradient(float("nan")),
        lambda line: line.limit(0),
    ],
)
def test_a_bad_piece_is_refused_and_leaves_the_line_as_it_was(call):
    line = TrackBuilder().straight(100)
    with pytest.raises(SimkitError):
        call(line)
    assert line.build().length_m == 100
