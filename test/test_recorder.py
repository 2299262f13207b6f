"""The benchmarks' recorder, which users run on their own tasks."""

import numpy as np
import pytest
from ax.api.configs import RangeParameterConfig

from benchmarks import record
from benchmarks.jobs import Job
from benchmarks.tables import Table
from botorch_risk import Curve


def job():
    def train(parameters, seed):
        rate = parameters["rate"]
        return Curve([5, 10], [0.0, rate], 4 * rate, elapsed=[rate, 4 * rate])

    return Job(train=train, parameters=[RangeParameterConfig("rate", (1, 9), "float")])


def test_a_recording_resumes_and_replays(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "work_through", lambda do, jobs, _: list(map(do, jobs)))
    command = [f"{__name__}:job", "--out", str(out := tmp_path / "toy.csv.gz")]
    record.main([*command, "--configurations", "4", "--seeds", "1"])
    first = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*.json")}
    record.main([*command, "--configurations", "4", "--seeds", "3"])
    assert len(first) == 4 and first == {p: p.stat().st_mtime_ns for p in first}
    table = Table(out)
    assert table.timed and table.curves.shape == (4, 3, 2)
    assert table.costs[..., 1] == pytest.approx(4 * table.costs[..., 0], abs=1e-3)
    for same in (table.returns[:, 0], table.X[:, 0]):
        assert np.corrcoef(same, table.costs[:, 0, 1])[0, 1] == pytest.approx(1)
