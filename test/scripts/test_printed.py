import json
import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from botorch_risk.core.errors import SetupError
from botorch_risk.scripts.printed import Printed


def read(text, name="loss", counter=None):
    printed = Printed([name], counter)
    printed.read(f"{text}\n".encode())
    return printed.metrics.get(name)


@pytest.mark.parametrize(
    "line",
    [
        "loss=0.25",
        "loss: 0.25, accuracy: 3",
        "Final loss = 2.5E-1.",
        '{"loss": 0.25, "val": {"loss": 9}}',
        "{'loss': 0.25, 'val_loss': 9}",
        "val_loss=9 train/loss=9 loss=.25 loss_scale=9",
        "loss=tensor(0.2500, grad_fn=<MseLossBackward0>)",
        "loss=np.float64(0.25)",
        "loss=[0.25]",
        "\x1b[1mloss\x1b[0m: \x1b[32m0.25\x1b[0m",
        "loss=9\rloss=0.25\r\n",
        "train loss: 0.25\nTraining loss: 0.25",
    ],
)
def test_the_usual_ways_to_print_a_number(line):
    assert read(line).final(1) == 0.25


@pytest.mark.parametrize("line", ["loss=nan", "loss: -Inf", '{"loss": null}'])
def test_a_last_value_that_is_not_finite_is_a_divergence(line):
    assert math.isnan(read(f"loss=1\n{line}").final(5))


@pytest.mark.parametrize("line", ["loss=mse", "loss=[1, 2]", "loss: info", "my_loss=1"])
def test_other_lines_are_not_taken_for_it(line):
    assert read(line) is None


@pytest.mark.parametrize(
    "text",
    [
        "loss=0,25",
        "loss=1.2M",
        "loss=1_000",
        "first loss=1 second loss=2",
        "train loss=1\nValidation loss=2",
    ],
)
def test_what_is_ambiguous_is_refused(text):
    with pytest.raises(SetupError, match=r"unclear|in full"):
        read(text)


def test_a_metric_can_be_named_in_full():
    assert read("val loss=2\ntrain loss=1", "val loss").final(1) == 2
    assert read('{"loss": 1, "val": {"loss": 2}}', "val.loss").final(1) == 2


def test_the_names_that_were_printed_can_each_be_read():
    text = """Val loss: 1, a/b=2 mode=fast\n{"c": {"d": 3}}\n{'e': tensor(4.)}"""
    printed = Printed(["m"], None)
    printed.read(text.encode())
    found = {name: read(text, name).final(1) for name in printed.names}
    assert found == {"Val loss": 1, "a/b": 2, "c.d": 3, "e": 4}


TWO = "\n".join(f"epoch {e} step {s} loss={e * s}" for e in (1, 2) for s in (1, 2, 3))


@pytest.mark.parametrize(
    ("text", "counter", "points"),
    [
        ("Epoch [1/2] loss: 4\nEpoch [2/2] loss: 3", None, [(1, 4), (2, 3)]),
        ("step 1,000 loss=4\nstep 2,000 loss=3", None, [(1000, 4), (2000, 3)]),
        ("epoch 0 step 1 loss=4\nepoch 0 step 2 loss=3", None, [(1, 4), (2, 3)]),
        (TWO, None, [(1, 2), (2, 4)]),
        ("step=1 round=5 loss=4", "round", [(5, 4)]),
        ("episode=1 global_step=70 loss=4", None, [(70, 4)]),
        ("num_timesteps=9 loss=4\nnum_timesteps=8 loss=3", None, [(8, 3), (9, 4)]),
    ],
)
def test_steps_make_a_curve(text, counter, points):
    assert read(text, counter=counter).points(1) == points


def test_the_length_of_an_episode_is_not_taken_for_a_step():
    metric = read("loss=5 steps=20\nloss=9 steps=90\nloss=1 steps=30")
    assert (metric.points(1), metric.final(1), metric.final(2)) == ([], 1, 5)


def test_a_value_after_the_curve_is_the_result():
    assert read("loss=9\nstep=1 loss=4").final(1) == 4
    assert read("step=1 loss=4\nfinal loss=3").final(2) == 3


@pytest.mark.parametrize(
    ("text", "settled"),
    [
        ("step=1 loss=1", []),
        ("step=1 loss=1\nstep=2 loss=2", [(1, 1), (2, 2)]),
        ("step=1 loss=1\nstep=1 loss=3\nstep=2 loss=9", [(1, 2)]),
        ("epoch 1 step 1 loss=1\nepoch 1 step 2 loss=1", []),
        ("step=1 loss=1\nstep=2 loss=2\nstep=0 loss=1", []),
    ],
)
def test_a_run_is_judged_only_by_points_that_its_curve_will_keep(text, settled):
    assert read(text).settled(1, after=-1) == settled


@given(
    st.lists(st.tuples(st.integers(0, 9), st.floats(-1e3, 1e3)), min_size=1),
    st.integers(1, 4),
    st.integers(1, 50),
)
def test_the_curve_is_that_of_pandas_however_the_output_is_cut(rows, window, size):
    output = "".join(json.dumps({"step": s, "m": v}) + "\n" for s, v in rows).encode()
    printed = Printed(["m"], "step")
    for start in range(0, len(output), size):
        printed.read(output[start : start + size])
    means = pd.DataFrame(rows).groupby(0)[1].mean().rolling(window, 1).mean()
    points = dict(printed.metrics["m"].points(window))
    assert points == pytest.approx(means.to_dict(), abs=1e-9)
