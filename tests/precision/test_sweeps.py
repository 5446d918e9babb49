import sys
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from simkit import SimkitError, Simulation, rail
from simkit.precision import Trip, clock, compare, sweep

GRID = {"threshold_m": [256, 1024], "speed_mps": [9.7, 27.78, 83.1], "length_m": 20e3}


def test_cores_and_a_dask_cluster_give_the_same_table(monkeypatch):
    if sys.platform == "win32":
        # To set its clock there, Dask waits for five equal readings of the system's. Windows's
        # clock is coarse enough for that. Wine's is not, and Dask would wait for ever.
        def set_at_once(clock):
            clock.delta = clock.base_timer() - time.perf_counter()

        monkeypatch.setattr("distributed.metrics._WindowsTime.resync", set_at_once)
    on_cores = sweep(**GRID, progress=False)
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with LocalCluster(n_workers=2, protocol="tcp", **options) as cluster, Client(cluster) as client:
        pd.testing.assert_frame_equal(sweep(**GRID, client=client, progress=False), on_cores)
    alone = compare(Trip(20e3, 83.1), "simbox", 1024).summary
    assert len(on_cores) == 6 and on_cores.final_drift_m.iloc[-1] == alone.final_drift_m.iloc[0]
    assert on_cores.heatmap().images[0].get_array().shape == (3, 2)


def test_a_failing_case_keeps_the_others():
    with pytest.warns(UserWarning, match="1 of 3 cases failed"):
        table = sweep(lambda x: 1 / x, x=[1, 0, 4], workers=1, progress=False)
    assert table.value.dropna().tolist() == [1, 0.25] and "ZeroDivisionError" in table.error[1]


def test_an_array_of_no_dimensions_is_one_value():
    table = sweep(lambda x: float(2 * x), x=np.array(2.0), workers=1, progress=False)
    assert table.value.tolist() == [4]


def test_an_interrupt_keeps_the_finished_rows():
    def case(x):
        if x == 2:
            raise KeyboardInterrupt
        return {"square": x * x}

    with pytest.warns(UserWarning, match="stopped after 2 of 5"):
        assert sweep(case, x=range(5), workers=1, progress=False).square.tolist() == [0, 1]


def test_a_misspelt_parameter_is_refused_before_any_work():
    with pytest.raises(SimkitError, match="threshold_m"):
        sweep(treshold_m=[1, 2])


def test_any_trip_can_be_swept_in_other_processes():
    sim = Simulation()
    sim.train.throttle = 1
    sim.run(60)
    trips = [Trip.along(rail.generate_track(1), length_m=3e3), Trip.recorded(sim), Trip(1e3)]
    table = sweep(trip=trips, threshold_m=[64, 256], workers=2, progress=False)
    alone = [compare(t, "simbox", m).summary.max_error_m.iloc[0] for t in trips for m in (64, 256)]
    assert table.max_error_m.tolist() == alone
    assert table.heatmap().images[0].get_array().shape == (2, 3)
    with pytest.raises(SimkitError, match="own speed_mps"):
        sweep(trips[0], speed_mps=[1, 2])


def test_an_experiment_gives_its_worst_row():
    table = sweep(clock, duration_s=[600, 3600], tick_hz=[30, 60], workers=1, progress=False)
    assert table.error_s.abs().tolist() == [e.table.error_s.abs().max() for e in table.value]
    assert table.heatmap().images[0].colorbar.ax.get_ylabel() == "absolute error (s)"


def test_a_heatmap_says_what_it_takes_the_worst_of():
    grid = {"a": [1, 2], "b": [1, 2], "c": [1, -3]}
    table = sweep(lambda a, b, c: a * b * c, **grid, workers=1, progress=False)
    ax = table.heatmap(tolerance=10, absolute=True)
    assert ax.get_title("left").endswith("worst over c")
    assert ax.images[0].get_array().tolist() == [[3, 6], [6, 12]]
    corners = np.vstack([wall for walls in ax.collections for wall in walls.get_segments()])
    assert set(map(tuple, corners)) == {(0.5, 0.5), (0.5, 1.5), (1.5, 0.5), (1.5, 1.5)}


def test_the_parts_of_a_sweep_share_their_colours_and_say_what_made_them():
    grid = {"speed_mps": [1, 2], "tick_hz": [-3, 5]}
    table = sweep(lambda speed_mps, tick_hz: speed_mps * tick_hz, **grid, workers=1, progress=False)
    slow, fast = (table[table.speed_mps == speed].heatmap(x="speed_mps") for speed in (1, 2))
    assert slow.images[0].get_clim() == fast.images[0].get_clim() == (0, 10)
    assert (slow.get_xlabel(), slow.get_ylabel()) == ("speed (m/s)", "tick (Hz)")
    assert slow.images[0].get_array().tolist() == [[3], [5]]
    assert table.heatmap(scale=(0, 20)).images[0].get_clim() == (0, 20)
    assert "speed_mps=[1, 2], tick_hz=[-3, 5])" in table.to_csv()
