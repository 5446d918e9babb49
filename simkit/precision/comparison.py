"""`compare` takes each technique along a trip, and measures it at every tick.

A `_Runner` takes one technique, a stretch of ticks at a time, through four compiled loops:

    travel          moves the technique's position, and finds its drift and its render coordinates
    upload          narrows those, as they are handed to the GPU
    shade           does the vertex shader's arithmetic, and finds the jitter
    keep_extremes   thins the measures

The first three are `Twin.advance`, `upload` and `measure_jitter` of `simkit.space`, tuned for
millions of ticks. Read those first: the live view runs them, and a test holds the two alike.
"""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy import float32, float64

from simkit.common import errors
from simkit.common.compiling import kernel
from simkit.common.tables import SafeFrame
from simkit.precision.results import Comparison, signed
from simkit.precision.trip import MAX_COORDINATE_M, Stretch, Trip
from simkit.space import TECHNIQUES, Technique
from simkit.space.compiling import Loop, compiled, why_not_compiled
from simkit.space.gpu import Numbers, low_half, number_type, shader_product, split_difference
from simkit.space.jitter import PROBES_EYE, focal_length_px, jitter_bound_m, probes
from simkit.space.techniques import (
    UNITS_PER_M,
    Advance,
    ChooseOrigin,
    Narrow,
    as_technique,
    store_vectors,
)
from simkit.space.transforms import Floats, compose, invert, looking, translation
from simkit.space.twin import Twin

Techniques = Iterable[str | Technique] | str | Technique | None

MAX_PYTHON_TICKS = 2_000_000  # About half a minute.
MAX_OBJECT_M = 1e8  # Eight Earths across.
# A model and an eye ride along with the truth. Neither is at a round offset or faces along an
# axis, because float32 would get those exactly right.
RIG_FROM_MODEL = compose((0.137, -0.211, 0.293), looking((0.81, 0.02, -0.59)))
RIG_FROM_EYE = compose((-0.171, 0.319, -0.113), looking((0.53, -0.12, -0.84)))
_VIEW_TURN = invert(RIG_FROM_EYE)[:3, :3].copy()
# Neither is as far from the truth as from the other.
_RIG_SIZE_M = math.dist(RIG_FROM_MODEL[:3, 3], RIG_FROM_EYE[:3, 3])
# The corner probe is this much farther than the middle one, and its errors look as much larger.
_SLANT = float(np.linalg.norm(PROBES_EYE, axis=1).max())
_TO_CENTER = np.array([0.48, -0.6, 0.64])  # Of a large mesh, from its rim. A unit vector.

# What is measured at each tick. The last four are squared, until the few that are kept.
MEASURES = ("shifts", "drift_m", "render_m", "jitter_m", "jitter_px", "error_m")
SHIFTS, DRIFT, RENDER, JITTER, ACROSS, ERROR = range(len(MEASURES))
# Thinning keeps a bin's last tick, and those at which these are greatest (+) or least (-).
_EXTREMES = ((DRIFT, -1), (RENDER, -1), *((n, 1) for n in range(DRIFT, len(MEASURES))))
KEPT_PER_BIN = 1 + len(_EXTREMES)


@signed
def compare(
    trip: Trip,
    techniques: Techniques = None,
    threshold_m: float = 1024.0,
    *,
    nearest_m: float = 0.5,
    height_px: float = 1080.0,
    fov_deg: float = 60.0,
    max_rows: int = 3000,
    object_m: float = 0.0,
) -> Comparison:
    """Take each of `techniques` (by default, all) along `trip`, measuring it at every tick.

    `threshold_m` is how far the box lets the traveller stray, and also the width of a cell. Jitter
    is that of vertices `nearest_m` from the eye, in a view `height_px` high with a vertical field
    of `fov_deg`. They lie at the rim of a mesh that is `object_m` across. A trip of more than
    `max_rows` ticks is thinned to about that many rows for each technique, keeping the extremes.

    Drift is the error that the steps add along the direction of travel. `error_m` is the whole
    distance from the truth, which includes the rounding of the first position. `bytes` is what one
    position takes to store, which is not known for a technique of your own.

    >>> int(compare(Trip(10e3), "simbox", threshold_m=1024).summary.shifts["simbox"])
    9
    """
    errors.instance("trip", trip, Trip)
    threshold_m = errors.within("threshold_m", threshold_m, 1e-6, MAX_COORDINATE_M)
    errors.integer("max_rows", max_rows, 7, 2_000_000)
    errors.within("object_m", object_m, 0, MAX_OBJECT_M)
    screen = Screen(nearest_m, height_px, fov_deg)
    runners = {
        technique.name: _Runner(technique, trip, threshold_m, screen, max_rows, object_m)
        for technique in listed(techniques)
    }
    for stretch in trip.stretches():  # Finding the truth is slow along a track, so they share it.
        for runner in runners.values():
            runner.run(stretch)

    runs, rows = [], []
    for runner in runners.values():
        run = runner.series()
        runs.append(run)
        rows.append(
            {
                "shifts": run.shifts.iloc[-1],
                "final_drift_m": run.drift_m.iloc[-1],
                "max_drift_m": run.drift_m.abs().max(skipna=False),
                "max_jitter_m": run.jitter_m.max(skipna=False),
                "max_jitter_px": run.jitter_px.max(skipna=False),
                "compiled": runner.compiled,
                "final_error_m": run.error_m.iloc[-1],
                "max_error_m": run.error_m.max(skipna=False),
                "bytes": _position_bytes(runner.technique, trip, threshold_m),
            }
        )
    summary = SafeFrame(rows, pd.Index(runners, name="technique"))
    return Comparison(trip, threshold_m, summary, pd.concat(runs, ignore_index=True))


def listed(techniques: Techniques) -> list[Technique]:
    """One or more `techniques`, or their names, as a list. None means all that are built in."""
    wanted = TECHNIQUES if techniques is None else techniques
    several = np.iterable(wanted) and not isinstance(wanted, str)
    chosen = [as_technique(each) for each in (wanted if several else [wanted])]  # type: ignore
    names = [technique.name for technique in chosen]
    if not names or len(set(names)) < len(names):
        raise errors.SimkitError(f"techniques must be one or more, named differently, not {names}")
    return chosen


def _position_bytes(technique: Technique, trip: Trip, threshold_m: float) -> float:
    """Three numbers, less any origin that all positions share. Integers are as wide as needed."""
    reach_m = abs(trip.start_m) + trip.length_m

    def integer_bytes(largest: float) -> int:
        return next(size for size in (4, 8, 16, 32) if largest < 2.0 ** (8 * size - 1))

    sizes = dict.fromkeys(["float32", "simbox", "continuous"], 4)  # The rest hold a float64.
    sizes["cells"] = 4 + integer_bytes(reach_m / threshold_m)
    sizes["fixed-point"] = max(8, integer_bytes(reach_m * UNITS_PER_M))
    return 3 * sizes.get(technique.name, 8) if technique.built_in else math.nan


@dataclass(frozen=True)
class Screen:
    """What turns metres into pixels: the nearest thing in view, and a vertical field of view."""

    nearest_m: float = 0.5
    height_px: float = 1080.0
    fov_deg: float = 60.0

    def __post_init__(self) -> None:
        errors.within("nearest_m", self.nearest_m, 1e-6, 1e12)
        errors.within("height_px", self.height_px, 1, 1e6)
        errors.within("fov_deg", self.fov_deg, 1e-3, 179)

    @property
    def px_per_m(self) -> float:
        """Pixels to the metre, at `nearest_m`."""
        return focal_length_px(self.height_px, self.fov_deg) / self.nearest_m

    def jitter_bound_px(self, reach_m: Any, stored_to_m: float = 0.0, object_m: float = 0.0) -> Any:
        """The most jitter that the rig can have within `reach_m` of the origin, on any GPU.

        `stored_to_m` is the spacing of the world coordinates of the model and of the eye, and
        `object_m` the width of the mesh.
        """
        size_m = _RIG_SIZE_M + _SLANT * self.nearest_m + object_m / 2
        reach_m = reach_m + _RIG_SIZE_M + object_m / 2
        error_m = jitter_bound_m(reach_m, size_m) + math.sqrt(3) * stored_to_m
        return error_m * _SLANT * self.px_per_m


class _Runner:
    """One `technique` on its way along `trip`. The other arguments are as in `compare`."""

    def __init__(
        self,
        technique: Technique,
        trip: Trip,
        threshold_m: float,
        screen: Screen,
        max_rows: int,
        object_m: float,
    ) -> None:
        self.technique, self.trip, self.threshold_m = technique, trip, threshold_m
        self.px_per_m, self.compiled = screen.px_per_m, True
        self.travel = compiled(_travel_loop, technique.advance, technique.origin, technique.form)
        self.upload = compiled(_upload_loop, technique.narrow, technique.shader)

        bins = trip.ticks if trip.ticks <= max_rows else max(max_rows // KEPT_PER_BIN, 1)
        self.ticks_per_bin = math.ceil(trip.ticks / bins)
        bins = math.ceil(trip.ticks / self.ticks_per_bin)  # Rounding up may have left some empty.
        self.kept = np.zeros((bins, KEPT_PER_BIN, 2 + len(MEASURES)))
        # Anchor, local, box centre, origin, the error of the first placing, and the shift count.
        self.state = np.zeros((6, 3))

        # The rig never turns, so the shader's turning of the probes is the same at every tick.
        rig_from_model = translation(_TO_CENTER * object_m / 2) @ RIG_FROM_MODEL
        self.rig_m = np.array([rig_from_model[:3, 3], RIG_FROM_EYE[:3, 3]])
        vertices_m, true_m = probes(invert(rig_from_model) @ RIG_FROM_EYE, screen.nearest_m)
        dtype, model_turn, shader_turn = number_type(technique), np.eye(4), _VIEW_TURN
        model_turn[:3, :3] = rig_from_model[:3, :3]
        if technique.shader == "model-view":  # The CPU has multiplied the view in.
            model_turn[:3], shader_turn = _VIEW_TURN @ model_turn[:3], np.eye(3)
        turned_m, high_m = (
            shader_product(model_turn.astype(dtype), vertices_m),
            true_m.astype(dtype),
        )
        self.probes = np.stack([turned_m, high_m, true_m - high_m, PROBES_EYE], 1).astype(dtype)
        self.shader_turn = shader_turn.astype(dtype)

    def run(self, stretch: Stretch) -> None:
        """Measure each tick of `stretch`, the next of the trip."""
        if stretch.fresh:
            self._start_at(stretch.start_m)
        if stretch.ticks_before == 0 and not self.technique.built_in:
            self._try_compiling(stretch)
        measures = self._measure(stretch, self.state, self.own_state, self.travel, self.upload)
        _keep_extremes(
            measures, stretch.travelled_m, stretch.ticks_before, self.ticks_per_bin, self.kept
        )

    def series(self) -> pd.DataFrame:
        """The ticks that were kept, in order."""
        rows = self.kept.reshape(-1, 2 + len(MEASURES))
        rows = rows[np.unique(rows[:, 0], return_index=True)[1]]  # A tick may hold two extremes.
        rows[:, 2 + RENDER :] **= 0.5
        rows[:, 2 + ACROSS] *= self.px_per_m
        tick, travelled_m, shifts, *others = rows.T
        return SafeFrame(
            {
                "technique": self.technique.name,
                "tick": tick.astype(int),
                "time_s": tick / self.trip.tick_hz,
                "travelled_m": travelled_m,
                "shifts": shifts.astype(int),
                **dict(zip(MEASURES[DRIFT:], others, strict=True)),
            }
        )

    def _start_at(self, start_m: Floats) -> None:
        # These count whole cells or metres in integers, which a float64 anchor could not hold far
        # out. They behave alike in every cell, so the whole cells of the start are left out.
        technique, cells_m = self.technique, {"cells": self.threshold_m, "fixed-point": 1.0}
        if technique.built_in and technique.name in cells_m:
            start_m = np.fmod(start_m, cells_m[technique.name])
        with np.errstate(over="ignore"):  # float32 ends at 3e38.
            twin = Twin(technique, start_m, start_m, self.threshold_m)
        origin_m = technique.origins_m(twin.anchor_m, start_m, np.zeros(3))
        placed_m = twin.anchor_m - start_m + twin.local_m
        self.state[:5] = np.broadcast_arrays(
            twin.anchor_m, twin.local_m, start_m, origin_m, placed_m
        )
        self.start_m, self.own_state = start_m, twin.state

    def _measure(
        self, stretch: Stretch, state: Floats, own: Floats, travel: Loop, upload: Loop
    ) -> Floats:
        """The MEASURES at each tick. The `state` and the technique's `own` state move on."""
        ticks, dtype = len(stretch.travelled_m), self.probes.dtype
        measures, render_m = np.empty((len(MEASURES), ticks)), np.empty((2, 3, ticks))
        moves_m, worst = np.zeros((2, 3, ticks), dtype), np.zeros((2, ticks), dtype)
        motion = self.start_m, stretch.offsets_m, stretch.steps_m, stretch.directions
        travel(state, own, self.threshold_m, *motion, self.rig_m, render_m, measures)
        upload(render_m, moves_m)
        _shade(self.probes, self.shader_turn, moves_m, worst)
        measures[JITTER:ERROR] = worst
        if np.abs(self.start_m).max() > MAX_COORDINATE_M:  # An overflow must not read as no error.
            measures[np.isnan(measures)] = np.inf
            lost = ~(np.abs(moves_m) < np.finfo(dtype).max / 8).all(axis=(0, 1))
            measures[JITTER:ERROR, lost] = np.inf
        return measures

    def _try_compiling(self, trial: Stretch) -> None:
        """Fall back on Python unless numba compiles the technique and gets the same numbers."""
        technique = self.technique
        travel = _travel_loop(technique.advance, technique.origin, technique.form)
        upload = _upload_loop(technique.narrow, technique.shader)

        def attempt(*loops: Loop) -> Floats:
            return self._measure(trial, self.state.copy(), self.own_state.copy(), *loops)

        if reason := why_not_compiled(attempt(travel, upload), attempt, self.travel, self.upload):
            message = f"technique {technique.name!r} runs in Python, a few hundred times slower"
            if self.trip.ticks > MAX_PYTHON_TICKS:
                raise errors.SimkitError(
                    f"{message}, so it is limited to {MAX_PYTHON_TICKS:,} ticks, "
                    f"not {self.trip.ticks:,}: {reason}"
                )
            warnings.warn(f"{message}: {reason}", stacklevel=5)
            self.travel, self.upload, self.compiled = travel, upload, False


# The next two loops are built around a technique's own functions, which numba then compiles into
# them. Arrays have the ticks last, so that the CPU can work on several at once.


def _travel_loop(advance: Advance, origin: ChooseOrigin, form: str) -> Loop:
    """The loop for a technique's `advance` and `origin`, which have that `Technique.form`."""
    whole = form == "vectors"  # A constant to numba, which compiles only the branch that is taken.

    def travel(
        state: Floats,
        own_state: Floats,
        threshold_m: float,
        start_m: Floats,
        offsets_m: Floats,
        steps_m: Floats,
        directions: Floats,
        rig_m: Floats,
        render_m: Floats,
        measures: Floats,
    ) -> None:
        """Tick as a Simulation does, and write where the model and the eye are, (2, 3, n).

        The truth is `start_m` plus `offsets_m`, and that sum would lose digits far out. So whatever
        is measured from the truth cancels the start against the technique's own anchor first.
        """
        anchor_m, local_m, center_m, resting_m = state[0], state[1], state[2], state[3]
        placed_m, shifts = state[4], state[5, 0]
        for n in range(steps_m.shape[1]):
            true_m = (
                start_m[0] + offsets_m[0, n],
                start_m[1] + offsets_m[1, n],
                start_m[2] + offsets_m[2, n],
            )
            # The box follows the truth.
            x = start_m[0] - center_m[0] + offsets_m[0, n]
            y = start_m[1] - center_m[1] + offsets_m[1, n]
            z = start_m[2] - center_m[2] + offsets_m[2, n]
            if x * x + y * y + z * z > threshold_m * threshold_m:
                center_m[0], center_m[1], center_m[2] = true_m
            if whole:
                step_m, box_m = steps_m[:, n].copy(), center_m.copy()
                both = advance(anchor_m, local_m, step_m, box_m, threshold_m, own_state)
                store_vectors(both, anchor_m, local_m)
                origins_m = origin(anchor_m, center_m, np.array(true_m) + rig_m[1])
                stills_m = origin(anchor_m, center_m, np.zeros(3))
            drift_m, error, reach, shifted = 0.0, 0.0, 0.0, False
            for i in range(3):
                eye_m = true_m[i] + rig_m[1, i]
                if whole:
                    anchor, local = anchor_m[i], local_m[i]
                    origin_m, still_m = origins_m[i], stills_m[i]
                else:
                    center = center_m[i]
                    moved = advance(anchor_m[i], local_m[i], steps_m[i, n], center, threshold_m)
                    anchor, local = float64(moved[0]), float64(moved[1])
                    anchor_m[i], local_m[i] = anchor, local
                    origin_m, still_m = origin(anchor, center, eye_m), origin(anchor, center, 0.0)
                held_m = anchor - start_m[i] + local
                drift_m += (held_m - placed_m[i] - offsets_m[i, n]) * directions[i, n]
                astray_m = held_m - offsets_m[i, n]
                error += astray_m * astray_m
                # With an anchor of 0 these are float64 world positions, and round as such.
                here_m, base_m = start_m[i] - anchor + offsets_m[i, n], anchor - origin_m
                render_m[0, i, n] = here_m + rig_m[0, i] + base_m
                render_m[1, i, n] = here_m + rig_m[1, i] + base_m
                reach += (here_m + base_m) * (here_m + base_m)
                # An origin that only follows the eye rebases nothing, and that is no shift.
                shifted |= still_m != resting_m[i]
                resting_m[i] = still_m
            shifts += shifted
            measures[SHIFTS, n], measures[DRIFT, n], measures[RENDER, n] = shifts, drift_m, reach
            measures[ERROR, n] = error
        state[5, 0] = shifts

    return travel


def _upload_loop(narrow: Narrow, shader: str) -> Loop:
    """The loop for a technique's `narrow` and `shader`."""
    split, model_view = shader == "split", shader == "model-view"

    def upload(render_m: Floats, moves_m: Numbers) -> None:
        """Write the translations that the shader adds: the model's, and the view's."""
        model_m, eye_m = render_m[0], render_m[1]
        for i in range(3):
            x, y, z = _VIEW_TURN[i]
            for n in range(render_m.shape[2]):
                view_m = -(x * eye_m[0, n] + y * eye_m[1, n] + z * eye_m[2, n])
                if split:
                    high, eye_high = float32(narrow(model_m[i, n])), float32(narrow(eye_m[i, n]))
                    low, eye_low = low_half(model_m[i, n], high), low_half(eye_m[i, n], eye_high)
                    moves_m[0, i, n] = split_difference(high, low, eye_high, eye_low)
                elif model_view:
                    turned_m = x * model_m[0, n] + y * model_m[1, n] + z * model_m[2, n]
                    moves_m[0, i, n] = narrow(turned_m + view_m)
                else:
                    moves_m[0, i, n], moves_m[1, i, n] = narrow(model_m[i, n]), narrow(view_m)

    return upload


@kernel
def _shade(probes: Numbers, turn: Numbers, moves_m: Numbers, worst: Numbers) -> None:
    """The vertex shader, on each probe at each tick. Raises the `worst` squared errors, (2, n).

    A probe is four rows: the turned vertex, its true place in two halves, and its line of sight.
    """
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = turn
    model_m, view_m = moves_m[0], moves_m[1]
    for probe in probes:
        (vx, vy, vz), (tx, ty, tz), (lx, ly, lz), (sight_x, sight_y, _) = probe
        for n in range(worst.shape[1]):
            x, y, z = vx + model_m[0, n], vy + model_m[1, n], vz + model_m[2, n]
            ex = xx * x + xy * y + xz * z + view_m[0, n] - tx - lx
            ey = yx * x + yy * y + yz * z + view_m[1, n] - ty - ly
            ez = zx * x + zy * y + zz * z + view_m[2, n] - tz - lz
            # An error along the line of sight does not show, unless it goes halfway to the eye.
            right, up = ex + sight_x * ez, ey + sight_y * ez
            whole, across = ex * ex + ey * ey + ez * ez, right * right + up * up
            worst[0, n] = max(worst[0, n], whole)
            worst[1, n] = max(worst[1, n], max(whole, across) if ez + ez > -tz else across)


@kernel
def _keep_extremes(
    measures: Floats, travelled_m: Floats, ticks_before: int, ticks_per_bin: int, kept: Floats
) -> None:
    """Thin a stretch into `kept` (bins, KEPT_PER_BIN, tick + distance + measures)."""
    first = 0
    while first < len(travelled_m):
        number, into = divmod(ticks_before + first, ticks_per_bin)
        end = min(first + ticks_per_bin - into, len(travelled_m))
        for slot in range(KEPT_PER_BIN):
            row, at = kept[number, slot], end - 1
            if slot:  # A bin that an earlier stretch began keeps its extreme, unless it is beaten.
                measure, sign = _EXTREMES[slot - 1]
                values = measures[measure, first:end]
                best = sign * row[2 + measure] if into else -np.inf
                at = -1 if into else first
                for n in range(len(values)):
                    if sign * values[n] > best:
                        best, at = sign * values[n], first + n
            if at >= 0:
                row[0], row[1] = ticks_before + at + 1, travelled_m[at]
                row[2:] = measures[:, at]
        first = end
