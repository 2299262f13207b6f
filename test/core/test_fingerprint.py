import runpy

import pytest

from botorch_risk.core.fingerprint import fingerprint

PROGRAM = """
import argparse, functools, math, os, time, weakref
from dataclasses import dataclass

CONFIG, epochs, runs = {"env": "CartPole"}, 100, 50
calls, started, gone = [], time.time_ns(), weakref.proxy(lambda: 0)
options = argparse.Namespace(data="mnist", workers=2)
for broken in [False]:
    pass


def doubled(function):
    @functools.wraps(function)
    def call(x):
        return 2 * function(x)

    return call


@doubled
@functools.cache
def reward(x):
    return math.sin(x)


class Agent:
    gamma = 0.99

    def fit(self):
        return self.gamma - 5


agent, shapes = Agent(), {"flat": lambda x: x / 3}


def train(parameters: dict, seed, noise=0.1):
    "Train once."
    calls.append((CONFIG, broken, started, gone, options.data, agent.fit(), shapes))
    return reward(parameters["x"]) * epochs  # Scaled.


@dataclass
class Trainer:
    task: str

    def __call__(self, parameters, seed):
        return self.run(parameters, seed)

    def run(self, parameters, seed):
        self.last = seed
        return train(parameters, seed) + 1


def make(steps):
    process = os.getpid()
    return lambda p, s: train(p, s) + steps + process


bound = functools.partial(train, noise={"sd": 0.3})
trainer, method, made = Trainer("walk"), Trainer("hop").run, make(64)
other, short = (lambda p, s: 7), (lambda p, s: train(p, s) - 2)
"""


def described(folder, name, old="", new=""):
    assert old in PROGRAM
    path = folder / f"{len(list(folder.iterdir()))}.py"
    path.write_text(PROGRAM.replace(old, new))
    return fingerprint(runpy.run_path(path)[name])


@pytest.mark.parametrize(
    "name", ["train", "bound", "trainer", "method", "made", "short"]
)
def test_only_what_is_written_to_decide_outcomes_counts(tmp_path, name):
    before = described(tmp_path, name)
    for old, new in [
        ("# Scaled.", "# In steps.\n\n"),
        ("Train once.", "Train."),
        (": dict", ""),
        ("[False]", "[True]"),
        ("100, 50", "100, 99"),
        ("workers=2", "workers=8"),
        ("p, s: 7", "p, s: 8"),
    ]:
        assert described(tmp_path, name, old, new) == before, old
    for old, new in [
        ("sin", "cos"),
        ("2 * f", "3 * f"),
        ("100", "200"),
        ("CartPole", "Ant"),
        ("mnist", "cifar"),
        ("0.1", "0.2"),
        ("0.99", "0.9"),
        ("- 5", "- 6"),
        ("x / 3", "x / 4"),
    ]:
        assert described(tmp_path, name, old, new) != before, old


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("bound", "0.3", "0.4"),
        ("trainer", "walk", "run"),
        ("trainer", "+ 1", "+ 3"),
        ("method", "hop", "run"),
        ("made", "64", "65"),
        ("short", "- 2", "- 3"),
    ],
)
def test_arguments_and_wrappers_count(tmp_path, name, old, new):
    assert described(tmp_path, name, old, new) != described(tmp_path, name)


def test_code_that_has_no_source_is_still_told_apart():
    a, b, c = (fingerprint(eval(f"lambda p, s: p {t}")) for t in ("+ 1", "+  1", "- 1"))
    assert a == b != c
