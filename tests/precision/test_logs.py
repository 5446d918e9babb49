"""Logs as engines write them, and `simkit diagnose`."""

import json

import numpy as np
import pandas as pd
import pytest

from simkit import SimkitError, cli
from simkit.precision import diagnose
from simkit.precision.logs import sources
from tests.precision.engine_logs import XYZ, bare, rapier, winding

LOG = winding(np.arange(600) / 50, 100e3, np.float32)
SPACING_M = 2**-7


def is_that_log(found):
    summary = found.summary.iloc[0]
    assert (found.tick_hz, found.number_type, summary.rows) == (50, "float32", 600)
    assert summary.max_spacing_m == SPACING_M
    assert summary.shake_mps2 == pytest.approx(diagnose(LOG).summary.shake_mps2.item())
    return True


@pytest.mark.parametrize(
    "headers",
    [
        "Time,Pos.X,Pos.Y,Pos.Z",
        "t,x,y,z",
        "GameTime (s),Location X,Location Y,Location Z",
        "elapsed,posx,posy,posz",
        "timestamp,position[x],position[y],position[z]",
        "seconds,transform.origin.x,transform.origin.y,transform.origin.z",
        "SimTime,WorldPosX [m],WorldPosY [m],WorldPosZ [m]",
        "TIME,PX,PY,PZ",
        "time_s s,x_m m,y_m m,z_m m",
    ],
)
def test_usual_headers(headers):
    others = {"Vel.X": np.nan, "Rot.X": 0.1, "Rot.Y": 0.2, "Rot.Z": 0.3, "fps": 60, "note": "ok"}
    found = diagnose(LOG.set_axis(headers.split(","), axis=1).assign(**others))
    assert is_that_log(found) and found.bodies == ["body"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"},
        {"sep": "\t", "encoding": "utf-16", "lineterminator": "\r\n"},
        {"sep": " ", "float_format": "%.6f"},
        {"quoting": 1},
        {"header": False},
    ],
    ids=str,
)
def test_a_file_however_it_was_saved(tmp_path, options):
    LOG.to_csv(tmp_path / "log.csv", index=False, **options)
    assert is_that_log(diagnose(tmp_path / "log.csv"))


@pytest.mark.parametrize("form", ['"({}, {}, {})"', "X={} Y={} Z={}"])
def test_whole_vectors_in_one_cell_under_a_title(tmp_path, form):
    rows = [f"{t},{form.format(*xyz)}" for t, *xyz in LOG.to_numpy().tolist()]
    (tmp_path / "log.csv").write_text("\n".join(["Run 7", "", "time,position", *rows]))
    assert is_that_log(diagnose(tmp_path / "log.csv"))


def test_time_in_other_forms():
    path, start = LOG[XYZ], pd.Timestamp("2024-05-01 12:00")
    moments = start + pd.to_timedelta(np.arange(600) * 20, "ms")
    assert is_that_log(diagnose(path.assign(time_ms=np.arange(600) * 20)))
    assert is_that_log(diagnose(path.assign(timestamp=1_700_000_000_000 + np.arange(600) * 20)))
    assert is_that_log(diagnose(path.assign(time=moments.strftime("%H:%M:%S.%f"))))
    assert is_that_log(diagnose(path.set_index(moments)))
    assert is_that_log(diagnose(path.assign(DeltaTime=0.02)))
    assert is_that_log(diagnose(LOG[::-1]))
    assert diagnose(LOG.assign(time_s=(np.arange(600) / 60).round(2))).tick_hz == 60
    assert diagnose(LOG.assign(frame=np.arange(600))[::5]).tick_hz == 50
    frames = path.assign(Frame=np.arange(600))
    assert diagnose(frames).tick_hz is None and "tick_hz=" in repr(diagnose(frames))
    assert is_that_log(diagnose(frames, tick_hz=50))


def test_centimetres_with_z_up():
    true = winding(np.arange(600) / 50, 100e3)
    stored = (true[["x_m", "z_m", "y_m"]] * 100).astype(np.float32).astype(float).to_numpy()
    for headers, options in (
        (["Location X", "Location Y", "Location Z"], {}),
        (["x_cm", "y_cm", "z_cm"], {}),
        (["x", "y", "z"], {"unit": "cm"}),
    ):
        found = diagnose(pd.DataFrame(stored, columns=headers).assign(t=true.time_s), **options)
        assert (found.number_type, found.up) == ("float32", "z")
        assert found.summary.max_spacing_m.item() == 0.01
    divided = pd.DataFrame(stored / 100, columns=XYZ).assign(t=true.time_s)
    assert diagnose(divided).summary.max_spacing_m.item() == 0.01


def test_bodies_in_rows_and_in_columns_read_alike():
    rows = bare(rapier(5000e3, 256)[0])
    wide = rows.pivot(index="time_s", columns="body")[
        [(a, b) for b in ("deck", "crate") for a in XYZ]
    ]
    wide.columns = [f"{body}.Pos.{axis[0].upper()}" for axis, body in wide.columns]
    expected = diagnose(rows)
    for log in (wide, rows.rename(columns={"body": "what"}), rows.sort_values("body")[::-1]):
        found = diagnose(log)
        pd.testing.assert_frame_equal(found.summary, expected.summary)
        pd.testing.assert_frame_equal(found.shifts, expected.shifts)
    one = diagnose(rows, body="crate")
    assert one.bodies == ["crate"] and (one.shifts.bodies == 2).all()
    assert diagnose(rows, body="body").bodies == ["deck", "crate"]


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (LOG.set_axis(list("abcd"), axis=1), {}, "columns="),
        (LOG.assign(local_x=1, local_y=1, local_z=1), {}, "two positions.*columns="),
        (LOG.assign(time_s=np.sin(LOG.index)), {}, "runs backwards.*columns="),
        (pd.concat([LOG, LOG.assign(x_m=0)]), {}, "body="),
        (pd.concat([LOG, LOG.assign(time_s=LOG.time_s + 0.007)]), {}, "row 600: time starts again"),
        (LOG, {"body": "ghost"}, "body must be among 'body'"),
        (LOG, {"columns": {"x": "xm"}}, 'did you mean "x_m"'),
        (LOG, {"units": "cm"}, 'did you mean "unit"'),
        (LOG, {"unit": "furlong"}, "unit must be"),
        (LOG[:2], {}, "at least 4 rows"),
        (LOG[:0], {}, "no "),
        (LOG.assign(x_m=np.nan), {}, "whole position"),
        (LOG.assign(x_m="far"), {}, "row 0: 'far' is not a number"),
        (LOG.assign(x_m=1e300), {}, "beyond"),
        (LOG.assign(time_s="soon"), {}, "row 0: 'soon' is not a number"),
        (7, {}, "path"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(log, options, message):
    with pytest.raises(SimkitError, match=message):
        diagnose(log, **options)


def test_only_the_engines_own_origin_counts_as_one():
    swaying = {f"camera_offset_{axis}": np.sin(LOG.time_s) for axis in "xyz"}
    assert diagnose(LOG.assign(**swaying)).shifts.empty
    assert diagnose(LOG.assign(no_shift_jitter_px=LOG.time_s)).shifts.empty


def test_a_row_with_no_time_is_left_out_with_a_note():
    found = diagnose(LOG.assign(time_s=LOG.time_s.mask(LOG.index == 0)))
    assert found.summary.rows.item() == 599 and "1 row with no time" in " ".join(
        repr(found).split()
    )


def test_columns_settles_it():
    log = LOG.set_axis(list("abcd"), axis=1)
    for columns in (list("abcd"), {"time": 0, "x": "b", "y": "c", "z": "d"}):
        assert is_that_log(diagnose(log, columns=columns))


def test_too_many_rows_are_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "MAX_ROWS", 100)
    LOG.to_csv(tmp_path / "log.csv")
    for log in (LOG, tmp_path / "log.csv"):
        with pytest.raises(SimkitError, match="limit is 100"):
            diagnose(log)


def test_a_bodys_name_stays_text():
    found = diagnose(LOG.assign(name="=<b>$x^$"))
    assert "<b>$x" not in found._repr_html_() and "\n'=<b>" in found.summary.to_csv()
    found.plot()[0].figure.canvas.draw()


def test_the_command_prints_the_findings_and_saves_the_figure(tmp_path, capsys):
    path, figure = str(tmp_path / "log.csv"), tmp_path / "log.png"
    LOG.set_axis(list("abcd"), axis=1).to_csv(path, index=False)
    assert cli.main(["diagnose", path]) == 1
    assert '--columns "time=...,x=...,y=...,z=..."' in capsys.readouterr().err
    assert cli.main(["diagnose", path, "--columns", "time=a,x=b,y=c,z=d", f"--plot={figure}"]) == 0
    said = capsys.readouterr().out
    assert said.startswith("log.csv: float32") and "--unit" in said and "Advice" in said
    assert figure.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("names", ["x y z", "pos_0 pos_1 pos_2", "pos[0] pos[1] pos[2]"])
def test_a_float32_column_beside_constants_is_evidence_under_any_headers(names):
    x_m = np.cumsum(np.r_[1e5, [21.9 / 50] * 599].astype(np.float32), dtype=np.float32)
    columns = dict(zip(names.split(), (x_m, 1.5, 0), strict=True))
    assert diagnose(pd.DataFrame({"time": LOG.time_s, **columns})).number_type == "float32"


UNITY_TRACE = "\nUnityEngine.Debug:Log (object)\nCar:FixedUpdate () (at Assets/Car.cs:21)\n"
BANNER = "Godot Engine v4.2.1.stable.official - https://godotengine.org\nVulkan API 1.3 (2, 4)\n"


def write(path, head, line, names=("car",)):
    rows = [
        line.format(t=t, n=n, ms=n * 20, name=name, x=x, y=y + 8 * place, z=z)
        for n, (t, x, y, z) in enumerate(LOG.to_numpy().tolist())
        for place, name in enumerate(names)
    ]
    path.write_text("\n".join([head, *rows]).lstrip())
    return path


@pytest.mark.parametrize(
    ("head", "line"),
    [
        (BANNER, "{t} ({x}, {y}, {z})"),
        (BANNER, "{ms} {name}: ({x}, {y}, {z})"),
        (BANNER, "time: {t}s {name} position: ({x}, {y}, {z}) velocity: (0, 0, 1e-3)"),
        (BANNER, "[{name}] t={t} pos=({x:.9g}, {y:.9g}, {z:.9g})" + UNITY_TRACE),
        ("", "{name} at ({x}, {y}, {z}) facing (0, 0, 0, 1), frame {n}, t = {t}"),
        ("", "t={t} name={name} x={x} y={y} z={z}"),
        ("", "z={z}, x={x}, y={y}, time_ms={ms}, id={name}"),
        ("", "t={t} px={x} py={y} pz={z} vx=1 vy=2 vz=3"),
        ("", "2025-03-01T12:00:{t:09.6f}Z  INFO game: {name} Vec3({x}, {y}, {z})"),
        (
            "",
            "\x1b[2m2025-03-01T12:00:{t:09.6f}Z\x1b[0m \x1b[32m INFO\x1b[0m {name} [{x}, {y}, {z}]",
        ),
        ("", "LogTemp: t={t} {name} (X={x},Y={y},Z={z})"),
        ("", '{{"t": {t}, "name": "{name}", "position": {{"x": {x}, "y": {y}, "z": {z}}}}}'),
        (BANNER, '{{"time_ms":{ms},"id":"{name}","pos":[{x},{y},{z}],"rot":[0,0,0,1]}}'),
        ("", '{{"t":{t},"bodies":[{{"name":"car","x":{x},"y":{y},"z":{z}}}]}}'),
        ("", '{{"t":{t},"pos":"({x}, {y}, {z})"}}\n{{"event":"tick"}}'),
        ("time,position,name", "{t},({x}, {y}, {z}),{name}"),
        ("time,name,x,y,z", "{t},{name},({x},{y},{z})"),
        ("time,pos,rot", "{t},(X={x},Y={y},Z={z}),(0, 0, 0, 1)"),
        ("time;name;position", "{t};{name};({x}, {y}, {z})"),
        ("", "{t},({x}, {y}, {z})"),
        (BANNER + "time,name,x,y,z", "{t},{name},{x},{y},{z}" + UNITY_TRACE),
    ],
)
def test_what_engines_print(tmp_path, head, line):
    assert is_that_log(diagnose(write(tmp_path / "a.log", head, line), unit="m"))
    if "{name}" in line:
        names = ["Main Camera", "Car (1)", "wagon_2"]
        found = diagnose(write(tmp_path / "b.log", head, line, names), unit="m")
        assert [name.replace("(", "").replace(")", "") for name in found.bodies] == [
            name.replace("(", "").replace(")", "") for name in names
        ]
        assert found.tick_hz == 50 and (found.summary.rows == 600).all() and found.teleports.empty


def test_prints_with_no_time_one_axis_or_decimal_commas(tmp_path):
    path = tmp_path / "a.log"
    assert is_that_log(diagnose(write(path, BANNER, "({x}, {y}, {z})"), tick_hz=50))
    two = diagnose(write(path, "", "{name} ({x}, {y}, {z})\nvel (1, 2, 3)", "ab"), tick_hz=50)
    assert two.bodies == ["a", "b"] and is_that_log(two)
    assert list(diagnose(write(path, "", "t={t} x={x}")).causes) == ["rounding"]
    path.write_text(
        write(path, "", "{t} ({x:.4f}, {y:.6f}, {z:.4f})").read_text().replace(".", ",")
    )
    assert is_that_log(diagnose(path))


def test_one_json_list_of_rows(tmp_path):
    LOG.to_json(tmp_path / "a.json", orient="records", indent=1)
    assert is_that_log(diagnose(tmp_path / "a.json"))


def test_a_position_in_another_layout_keeps_a_log_from_passing(tmp_path):
    near = winding(np.arange(600) / 50, 0, np.float32).to_numpy().tolist()
    lines = [f"t={t} ({x}, {y}, {z})" for t, x, y, z in near]
    (path := tmp_path / "a.log").write_text("\n".join(lines))
    assert diagnose(path).passed
    path.write_text("\n".join(lines + ["far away (50000.5, 0, 0)"] * 100))
    assert diagnose(path).passed is None and "100 lines" in diagnose(path).doubts[0]


def test_columns_with_no_header_are_never_read_with_time_going_back(tmp_path):
    log = LOG.assign(speed=27.5, x_m=LOG.x_m[::-1].to_numpy(), z_m=LOG.z_m[::-1].to_numpy())
    for order in ("x_m y_m z_m time_s", "x_m z_m speed time_s", "time_s x_m z_m"):
        log[order.split()].to_csv(tmp_path / "a.txt", header=False, index=False)
        found = diagnose(tmp_path / "a.txt")
        assert found.tick_hz == 50 and found.teleports.empty and found.summary.rows.item() == 600
    log[["x_m", "y_m", "z_m", "speed"]].to_csv(tmp_path / "a.txt", header=False, index=False)
    with pytest.raises(SimkitError, match="columns="):
        diagnose(tmp_path / "a.txt")


def test_the_command_serves_ci(tmp_path, capsys):
    near = winding(np.arange(600) / 50, 0, np.float32)
    path = str(tmp_path / "log.csv")
    for log, passed, status in ((near, True, 0), (LOG, False, 1), (near.round(2), None, 3)):
        log.to_csv(path, index=False)
        assert cli.main(["diagnose", path, "--check", "--json"]) == status
        report = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
        assert report["passed"] is passed and bool(report["causes"]) == (passed is False)
        assert (report["jitter_px"] is None) == (passed is None)
    LOG.to_csv(path, index=False)
    assert cli.main(["diagnose", path, "--check", "--nearest-m", "100"]) == 0
    assert "100 m from the eye" in " ".join(capsys.readouterr().out.split())


def test_tolerances_that_are_numpys_numbers_go_into_the_json():
    found = diagnose(LOG, height_px=np.int64(720), nearest_m=np.float32(2))
    tolerances = json.loads(found.to_json())["tolerances"]
    assert (tolerances["height_px"], tolerances["nearest_m"]) == (720, 2)
