import json

import mpmath
import numpy as np
import pyproj
import pytest

from simkit import SimkitError, geo

AXES = {"enu": "east-north-up", "eun": "east-up-north"}
SATURN = geo.Ellipsoid(60_268_000, 0.098)


def exact_ecef(lat_deg, lon_deg, height_m, ellipsoid=geo.WGS84):
    lat, lon, f = mpmath.radians(lat_deg), mpmath.radians(lon_deg), mpmath.mpf(ellipsoid.flattening)
    normal = ellipsoid.radius_m / mpmath.sqrt(1 - f * (2 - f) * mpmath.sin(lat) ** 2)
    across = (normal + height_m) * mpmath.cos(lat)
    z = (normal * (1 - f) ** 2 + height_m) * mpmath.sin(lat)
    return mpmath.matrix([across * mpmath.cos(lon), across * mpmath.sin(lon), z])


def worst_error_m(places, points_m, ellipsoid=geo.WGS84):
    with mpmath.workdps(40):
        return max(
            mpmath.norm(exact_ecef(*place, ellipsoid) - mpmath.matrix(point_m))
            for place, point_m in zip(np.transpose(places).tolist(), points_m.tolist(), strict=True)
        )


def test_every_published_case(shared_data):
    published = json.loads((shared_data / "geodesy.json").read_text())
    for case in published["cases"]:
        shape, value = getattr(geo, case["ellipsoid"]), case["input"]
        source, target = case["op"].split("_to_")
        origin = case.get("origin", {}).get("geodetic")
        if "ecef" in case.get("origin", {}):
            origin = geo.geodetic_from_ecef(case["origin"]["ecef"], shape)
        if source == "geodetic":
            value = geo.ecef_from_geodetic(*value, shape)
        elif source in AXES:
            value = geo.ecef_from_local(value, origin, AXES[source], shape)
        if target == "geodetic":
            value = geo.geodetic_from_ecef(value, shape)
        elif target in AXES:
            value = geo.local_from_ecef(value, origin, AXES[target], shape)
        assert (np.abs(np.subtract(value, case["expected"])) <= case["abs_tol"]).all(), case


@pytest.mark.parametrize("ellipsoid", [geo.WGS84, geo.MARS, geo.MOON], ids=lambda e: e.name)
@pytest.mark.parametrize(("highest_m", "allowed_m"), [(1e4, 5e-9), (4e7, 30e-9)])
def test_both_directions_are_within_nanometres_of_mpmath(ellipsoid, highest_m, allowed_m):
    places = np.random.default_rng(6).uniform((-90, -180, -1e4), (90, 180, highest_m), (500, 3))
    places[:6, :2] = [(90, 0), (-90, 77), (0, 180), (12, -180), (89.9999999, 3), (1e-9, 179.99999)]
    ecef_m = geo.ecef_from_geodetic(*places.T, ellipsoid)
    assert worst_error_m(places.T, ecef_m, ellipsoid) <= allowed_m
    assert worst_error_m(geo.geodetic_from_ecef(ecef_m, ellipsoid), ecef_m, ellipsoid) <= allowed_m


@pytest.mark.parametrize("ellipsoid", [geo.WGS84, geo.MOON, SATURN, geo.Ellipsoid(1e6, 0.7)])
def test_a_point_inside_gets_the_nearest_point_of_the_surface(ellipsoid):
    rng, radius_m = np.random.default_rng(1), ellipsoid.radius_m
    ecef_m = rng.normal(size=(200, 3)) * radius_m * 10 ** rng.uniform(-6, 0, (200, 1))
    ecef_m[:20, 2], ecef_m[15:30, :2] = 0, 0
    found = geo.geodetic_from_ecef(ecef_m, ellipsoid)
    assert worst_error_m(found, ecef_m, ellipsoid) <= 32 * np.spacing(radius_m)
    u = np.linspace(-np.pi / 2, np.pi / 2, 4001)[:, None]
    across_m = np.hypot(*ecef_m[:, :2].T) - radius_m * np.cos(u)
    nearest_m = np.hypot(across_m, ecef_m[:, 2] - ellipsoid.polar_radius_m * np.sin(u)).min(axis=0)
    assert (np.abs(found.height_m) <= nearest_m + 1e-6).all()


def test_a_point_too_far_to_square_still_has_a_latitude():
    assert geo.geodetic_from_ecef((1e200, 0, 1e200)) == pytest.approx((45, 0, 2**0.5 * 1e200))


@pytest.mark.parametrize(
    ("ours", "code"),
    [
        (geo.WGS84, "EPSG:4326"),
        (geo.GRS80, "EPSG:4258"),
        (geo.MOON, "IAU_2015:30100"),
        (geo.MARS, "IAU_2015:49901"),
    ],
)
def test_the_named_ellipsoids_are_projs(ours, code):
    theirs = pyproj.CRS(code).ellipsoid
    expected_m = theirs.semi_major_metre, theirs.semi_minor_metre
    assert (ours.radius_m, ours.polar_radius_m) == pytest.approx(expected_m, abs=1e-6)


def test_up_is_the_geodetic_normal_far_above_the_surface():
    up = geo.up_at(geo.ecef_from_geodetic(45, 45, 1e7))
    assert up == pytest.approx((0.5, 0.5, 0.5**0.5), abs=1e-15)


def test_the_antimeridian_is_no_edge():
    east_m, west_m = geo.ecef_from_geodetic(0, [179.999, -179.999], 0)
    assert np.linalg.norm(east_m - west_m) == pytest.approx(222.639, abs=5e-4)
    assert (
        geo.ecef_from_geodetic(10, [190, 550, -170 - 360e9]) == geo.ecef_from_geodetic(10, -170)
    ).all()


def test_float32_is_widened_before_any_arithmetic():
    place = np.float32([47.3769, 8.5417, 408.3])
    ecef_m = geo.ecef_from_geodetic(*place)
    assert ecef_m.tolist() == geo.ecef_from_geodetic(*place.tolist()).tolist()
    narrow_m = ecef_m.astype(np.float32)
    assert geo.geodetic_from_ecef(narrow_m) == geo.geodetic_from_ecef(narrow_m.tolist())


def test_arguments_broadcast_and_keep_their_shape():
    ecef_m = geo.ecef_from_geodetic([[10], [20]], [1, 2, 3], 5)
    assert geo.geodetic_from_ecef(ecef_m).lon_deg == pytest.approx(np.array([[1, 2, 3]] * 2))
    assert geo.ecef_from_geodetic([], [], []).shape == (0, 3)
    assert geo.geodetic_from_ecef(np.empty((0, 3))).lat_deg.shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: geo.ecef_from_geodetic([0, 90.001], 0, 0), "-90 to 90, not 90.001"),
        (lambda: geo.ecef_from_geodetic(0, np.nan, 0), "lon_deg must be finite"),
        (lambda: geo.ecef_from_geodetic([1, 2], [1, 2, 3], 0), "broadcast"),
        (lambda: geo.ecef_from_geodetic(0, 0, 0, "WGS84"), "Ellipsoid"),
        (lambda: geo.geodetic_from_ecef((1, 2)), "shape"),
        (lambda: geo.local_axes(0, 0, "east-up-nort"), 'did you mean "east-up-north"'),
        (lambda: geo.Ellipsoid(-1), "radius_m"),
        (lambda: geo.Ellipsoid(6e6, 298.257), "write 1 / 298.257"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(SimkitError, match=message):
        call()
