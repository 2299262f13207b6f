import runpy

import pytest

from botorch_risk.core.fingerprint import fingerprint

PROGRAM = '''
import functools, math
from dataclasses import dataclass

STEPS, env, broken, calls, runs = 100, "CartPole", False, [], 50


def reward(x):
    return math.sin(x)


def train(parameters, seed, noise=0.1):
    """Train once."""
    calls.append((env, broken, runs))
    return reward(parameters["x"]) * STEPS  # Scaled.


@dataclass
class Trainer:
    task: str

    def __call__(self, parameters, seed):
        self.last = seed
        return train(parameters, seed) + 1


bound, trainer = functools.partial(train, noise=0.3), Trainer("walk")
other, short = (lambda p, s: 7), (lambda p, s: train(p, s) - 2)
'''


def described(folder, name, old="", new=""):
    assert old in PROGRAM
    path = folder / f"{len(list(folder.iterdir()))}.py"
    path.write_text(PROGRAM.replace(old, new))
    return fingerprint(runpy.run_path(path)[name])


@pytest.mark.parametrize("name", ["train", "bound", "trainer", "short"])
def test_only_what_decides_outcomes_counts(tmp_path, name):
    before = described(tmp_path, name)
    for old, new in [
        ("# Scaled.", "# In steps.\n\n"),
        ("Train once.", "Train."),
        ("False, [], 50", "True, [1], 99"),
        ("p, s: 7", "p, s: 8"),
    ]:
        assert described(tmp_path, name, old, new) == before
    for old, new in [
        ("sin", "cos"),
        ("100", "200"),
        ("CartPole", "Ant"),
        ("0.1", "0.2"),
    ]:
        assert described(tmp_path, name, old, new) != before


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("bound", "0.3", "0.4"),
        ("trainer", "walk", "run"),
        ("trainer", "+ 1", "+ 3"),
        ("short", "- 2", "- 3"),
    ],
)
def test_arguments_and_wrappers_count(tmp_path, name, old, new):
    assert described(tmp_path, name, old, new) != described(tmp_path, name)


def test_code_that_has_no_source_is_still_told_apart():
    a, b, c = (fingerprint(eval(f"lambda p, s: p {t}")) for t in ("+ 1", "+  1", "- 1"))
    assert a == b != c
