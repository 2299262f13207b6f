"""What `SB3Trainer` costs beyond plain SB3, as pairs of runs in CPU time.

Both sides train the same model, play the same number of evaluation steps on as many
environments, and save the model. Every episode of these tasks has 200 steps.
"""

from __future__ import annotations

import argparse
import gc
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import stable_baselines3
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from benchmarks.files import quiet_and_single_threaded
from botorch_risk.rl import SB3Trainer

_EVALUATIONS = 4


@dataclass(frozen=True)
class Case:
    algo: str
    env: str
    steps: int
    n_envs: int = 1
    episodes: int = 10
    eval_envs: int = 10
    normalize: bool = False
    parameters: dict[str, Any] = field(default_factory=dict)

    def plain(self, seed: int, folder: Path) -> None:
        env: Any = make_vec_env(self.env, self.n_envs)
        test: Any = make_vec_env(self.env, self.eval_envs)
        if self.normalize:
            env, test = VecNormalize(env), VecNormalize(test, training=False)
        period = self.steps // _EVALUATIONS // self.n_envs
        callback = EvalCallback(
            test, n_eval_episodes=self.episodes, eval_freq=period, verbose=0
        )
        model = getattr(stable_baselines3, self.algo)(
            "MlpPolicy", env, seed=seed, device="cpu", **self.parameters
        )
        model.learn(self.steps, callback).save(folder / "model.zip")
        if self.normalize:
            env.save(folder / "vecnormalize.pkl")

    def ours(self) -> Callable[[int, Path], object]:
        names = ("n_envs", "episodes", "eval_envs", "normalize")
        options = {name: getattr(self, name) for name in names}
        trainer = SB3Trainer(
            self.algo, self.env, self.steps, evaluations=_EVALUATIONS, **options
        )
        return lambda seed, folder: trainer(self.parameters, seed, folder=folder)


CASES = {
    "ppo": Case(
        "PPO", "Pendulum-v1", 4096, 8, normalize=True, parameters={"n_steps": 128}
    ),
    "a2c": Case("A2C", "Pendulum-v1", 1000, episodes=2, eval_envs=1),
    "dqn": Case("DQN", "MountainCar-v0", 2048),
    "sac": Case("SAC", "Pendulum-v1", 200),
}


def cpu_seconds(run: Callable[[], object]) -> float:
    gc.collect()
    start = time.process_time()
    run()
    return time.process_time() - start


def measure(case: Case, pairs: int, folder: Path) -> str:
    """The sides take turns to go first, and the first pair only warms up."""
    sides, times = [case.plain, case.ours()], []
    for seed in range(pairs + 1):
        order = (0, 1) if seed % 2 else (1, 0)
        taken = {i: cpu_seconds(partial(sides[i], seed, folder)) for i in order}
        times.append((taken[0], taken[1]))
    plain, ours = map(statistics.mean, zip(*times[1:], strict=True))
    ratios = [second / first for first, second in times[1:]]
    error = statistics.stdev(ratios) / pairs**0.5
    return f"{plain:.2f} | {ours:.2f} | {statistics.mean(ratios):.3f} ± {error:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=16)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    given = parser.parse_args()
    quiet_and_single_threaded()
    print("| Case | Plain SB3, s | SB3Trainer, s | Ratio ± s.e. |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        os.environ["SB3_LOGDIR"] = folder
        for name in given.cases:
            row = measure(CASES[name], given.pairs, Path(folder))
            print(f"| {name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
