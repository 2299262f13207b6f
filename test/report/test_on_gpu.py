from benchmarks.speed.pretend import pretend_gpu
from botorch_risk import RiskAverseOptimizer
from botorch_risk.policies import fits
from botorch_risk.report.drivers import DriversFigure
from test.helpers import sine


def test_the_drivers_are_drawn_just_after_auto_has_moved(monkeypatch):
    monkeypatch.setattr("botorch_risk.placement.cuda_pays", lambda size: size == 6)
    monkeypatch.setattr(fits, "_COLD_ITERATIONS", 1)
    with pretend_gpu():
        optimizer = RiskAverseOptimizer({"x": {"range": [0.0, 2.0]}}, device="auto")
        for i in range(12):
            optimizer.tell({"x": i % 6 / 3}, sine(i % 6 / 3, i))
        assert DriversFigure().draw(optimizer)[0]["mean_high"].item() > 0
        assert optimizer.evidence.X.device.type == "cuda"
