import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from botorch_risk import CVaR, InputError, MeanDownside, MeanStd, MeanVariance
from botorch_risk.core.groups import Groups

MEASURES = [MeanVariance(0.3), MeanStd(1.5), MeanDownside(0.8), CVaR(0.25)]
samples = st.lists(st.floats(-100, 100), min_size=1, max_size=12)


@given(samples)
def test_scores_match_their_definitions(values):
    y = np.array(values)
    downside = np.sqrt(np.mean(np.maximum(y.mean() - y, 0) ** 2))
    worst_quarter = np.sort(np.repeat(y, 4))[: len(y)].mean()
    expected = [
        y.mean() - 0.3 * y.var(),
        y.mean() - 1.5 * y.std(),
        y.mean() - 0.8 * downside,
        worst_quarter,
    ]
    assert [m.score(values) for m in MEASURES] == pytest.approx(expected, abs=1e-9)


@given(samples, st.sampled_from(MEASURES))
def test_minimising_mirrors_maximising(values, risk):
    mirrored = -risk.score([-v for v in values])
    assert risk.score(values, maximize=False) == pytest.approx(mirrored, abs=1e-9)
    assert mirrored >= np.mean(values) - 1e-9


@given(st.lists(st.tuples(st.floats(-9, 9), st.floats(0, 9)), min_size=1, max_size=9))
def test_downside_never_prefers_what_is_worse_in_every_run(pairs):
    worse, better = [y for y, _ in pairs], [y + gain for y, gain in pairs]
    assert MeanDownside(1.0).score(better) >= MeanDownside(1.0).score(worse) - 1e-9


@pytest.mark.parametrize("risk", MEASURES)
def test_gaussian_shape_is_the_penalty_of_normal_runs(risk):
    y = 3 * stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    penalty = risk.penalty(torch.tensor(9.0), torch.tensor(risk.gaussian_shape))
    assert float(penalty) == pytest.approx(-risk.score(y), rel=1e-3)


@given(st.lists(samples, min_size=1, max_size=4), st.sampled_from(MEASURES))
def test_configurations_are_scored_apart_in_any_order(groups, risk):
    rows = sorted((y - np.mean(g), i) for i, g in enumerate(groups) for y in g)
    deviation, index = torch.tensor(rows, dtype=torch.float64).T
    index = index.long()
    count = torch.tensor([len(g) for g in groups], dtype=torch.float64)
    expected = [np.mean(g) - risk.score(g) for g in groups]
    actual, _ = risk.shortfall(deviation, Groups(index, 1 / count[index], len(groups)))
    assert actual.tolist() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("risk", MEASURES)
def test_influence_is_the_derivative_towards_an_outcome(risk):
    y = torch.tensor([-7.0, -1.0, 0.5, 2.0, 3.0], dtype=torch.float64)

    def shortfall(weight):
        return risk.shortfall(y - weight @ y, Groups.of_rows(weight[None]))

    even = torch.full_like(y, 0.2)
    penalty, influence = shortfall(even)
    moved = [shortfall(even.lerp(corner, 1e-7))[0] for corner in torch.eye(5).to(y)]
    rates = (torch.cat(moved) - penalty) / 1e-7
    assert influence.tolist() == pytest.approx(rates.tolist(), abs=1e-4)


def test_scale_states_alpha_in_other_units():
    in_hundreds = MeanVariance(2.0).score([1.0, 5.0])
    assert MeanVariance(2.0, scale=100).score([100.0, 500.0]) == 100 * in_hundreds


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: MeanVariance(-1.0), "alpha"),
        (lambda: MeanVariance(1.0, scale=0), "scale"),
        (lambda: MeanStd(float("nan")), "finite"),
        (lambda: MeanDownside("1"), "number"),
        (lambda: CVaR(0.0), "level"),
        (lambda: CVaR(10), "level"),
        (lambda: CVaR(0.1).score([]), "at least one"),
    ],
)
def test_bad_input_is_named(make, named):
    with pytest.raises(InputError, match=named):
        make()
