import pandas as pd
import pytest
from distributed import Client, LocalCluster

from simkit import SimkitError
from simkit.precision import Trip, compare, sweep

GRID = {"threshold_m": [256, 1024], "speed_mps": [9.7, 27.78, 83.1], "length_m": 20e3}


def test_cores_and_a_dask_cluster_give_the_same_table():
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
