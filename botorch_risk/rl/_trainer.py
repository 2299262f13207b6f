"""A training function for Stable-Baselines3."""

from __future__ import annotations

import copy
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import Any

import gymnasium as gym
import torch
from stable_baselines3.common.policies import BasePolicy

from botorch_risk.errors import InputError, check_integer
from botorch_risk.rl._algorithms import Algorithm
from botorch_risk.rl._environment import EnvSource
from botorch_risk.rl._evaluation import SEED_LIMIT, Evaluator
from botorch_risk.rl._isolation import isolated
from botorch_risk.rl._learning import Watched, learn
from botorch_risk.rl._search_space import Config, build_space, check_configs
from botorch_risk.rl._snippet import write_snippet
from botorch_risk.runs import Curve

_SB3_BUFFER_SIZE = 1_000_000


class SB3Trainer:
    """Trains one SB3 agent at each call, and returns its learning curve.

    Parameters are the keyword arguments of the algorithm's SB3 class, and two
    more: `net_width`, for two hidden layers of that width, and
    `action_noise_std`, for Gaussian action noise in SAC and TD3.

    Args:
        algo: "ppo", "a2c", "dqn", "sac" or "td3", in any letter case.
        env: A gymnasium id, or a function of no arguments that returns a new
            environment at each call.
        steps: Environment steps in a full run.
        evaluations: Evenly spaced points on the curve of a full run.
        episodes: Episodes averaged at each point.
        episode_limit: The step at which an evaluation episode is cut. By default
            the environment's time limit, or 10,000 if it has none.
        policy: An SB3 policy or its name; by default chosen from the observations.
        device: A torch device, or "auto" for CUDA where there is one.
        threads: How many threads torch uses during a run.
        fixed: Parameters that are the same in every run.
        **keywords: More fixed parameters.

    Raises:
        InputError: If SB3 cannot build this algorithm on this environment.

    Example:
        >>> trainer = SB3Trainer("ppo", "CartPole-v1", 4096, n_steps=256)
        >>> trainer({"learning_rate": 3e-3}, seed=0).final
    """

    def __init__(
        self,
        algo: str,
        env: str | Callable[[], gym.Env],
        steps: int,
        *,
        evaluations: int = 4,
        episodes: int = 10,
        episode_limit: int | None = None,
        policy: str | type[BasePolicy] | None = None,
        device: str | torch.device = "cpu",
        threads: int = 1,
        fixed: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        self._algorithm = Algorithm(algo)
        self.algo = self._algorithm.name
        self.env = env
        self.steps = check_integer("steps", steps)
        self.evaluations = check_integer("evaluations", evaluations)
        self.episodes = check_integer("episodes", episodes)
        if episode_limit is not None:
            episode_limit = check_integer("episode_limit", episode_limit)
        self.episode_limit = episode_limit
        self.device = _check_device(device)
        self.threads = check_integer("threads", threads)
        mapped = self._algorithm.check({} if fixed is None else fixed, {})
        for name in mapped.keys() & keywords.keys():
            raise InputError(f"{name!r} is given both in `fixed` and as a keyword.")
        self.fixed = copy.deepcopy(self._algorithm.check(mapped | keywords, {}))
        with isolated(0, self.threads):
            self._source = EnvSource(env)
            self.policy = self._source.policy if policy is None else policy
            self._try_building()

    def __repr__(self) -> str:
        fixed = f", fixed={self.fixed!r}" if self.fixed else ""
        return f"SB3Trainer({self.algo!r}, {self.env!r}, {self.steps}{fixed})"

    def __call__(
        self, parameters: Mapping[str, Any], seed: int, steps: int | None = None
    ) -> Curve:
        """Train and evaluate one configuration with one seed.

        Args:
            parameters: The configuration.
            seed: An integer in [0, 2**31).
            steps: Stop after this many steps of the full run.

        Returns:
            At each point, the mean return of the policy after that many steps.
            The curve ends early, with NaN, if the policy diverged.
        """
        arguments = self._arguments(parameters, seed)
        points = self._points(steps)
        seed = arguments["seed"]
        with isolated(seed, self.threads):
            start = time.perf_counter()
            with (
                closing(Watched(self._source.make())) as env,
                closing(
                    Evaluator(self._source, seed, self.episodes, self.episode_limit)
                ) as evaluate,
            ):
                model = self._algorithm.build(env, arguments)
                scores = learn(model, env, evaluate, points, self.steps)
            seconds = time.perf_counter() - start
        if self.steps in scores and model._n_updates == 0:
            warnings.warn(
                f"{self._algorithm} made no update in {self.steps} steps, so the "
                "curve is that of an untrained policy. Train for longer, or lower "
                f"{'n_steps' if self._algorithm.on_policy else 'learning_starts'}.",
                stacklevel=2,
            )
        return Curve(list(scores), list(scores.values()), seconds)

    def check(self, parameter_configs: Iterable[Config]) -> None:
        """Refuse a search space that this trainer cannot run, without training.

        Raises:
            InputError: If SB3 does not take a parameter's name or type, or the
                trainer holds the parameter fixed.
        """
        check_configs(self._algorithm, parameter_configs, self.fixed)

    def search_space(
        self, overrides: Iterable[Config] = (), *, drop: Iterable[str] = ()
    ) -> list[Config]:
        """The default search space, less what this trainer holds fixed.

        Default rollout lengths that are too long for `steps` are left out. The
        arguments are those of `botorch_risk.rl.search_space`.
        """
        return build_space(self._algorithm, overrides, drop, self.fixed, self.steps)

    def snippet(self, parameters: Mapping[str, Any], seed: int = 0) -> str:
        """Python source that trains the same model as `self(parameters, seed)`.

        A value that cannot be written or imported, such as a lambda, appears as
        a name that a comment asks the reader to define.
        """
        arguments = self._arguments(parameters, seed)
        return write_snippet(self._algorithm, self._source, arguments, self.steps)

    def _arguments(self, parameters: Mapping[str, Any], seed: int) -> dict[str, Any]:
        """Every argument of the SB3 model but the environment."""
        seed = check_integer("seed", seed, minimum=0)
        if seed >= SEED_LIMIT:
            raise InputError(f"seed must be below 2**31, got {seed}.")
        values = self._algorithm.check(parameters, self.fixed) | self.fixed
        if not self._algorithm.on_policy and self._source.policy != "MlpPolicy":
            # A million images seldom fit in memory, and a run stores only `steps`.
            values.setdefault("buffer_size", min(self.steps, _SB3_BUFFER_SIZE))
        return {
            "policy": self.policy,
            **self._algorithm.arguments(values, self._source.action_space),
            "seed": seed,
            "device": self.device,
        }

    def _points(self, steps: int | None) -> set[int]:
        """The full run's evaluation points before `steps`, and `steps` itself."""
        steps = self.steps if steps is None else check_integer("steps", steps)
        if steps > self.steps:
            raise InputError(
                f"steps must be at most the trainer's {self.steps}, got {steps}."
            )
        grid = (self.steps * i // self.evaluations for i in range(1, self.evaluations))
        return {point for point in grid if 0 < point < steps} | {steps}

    def _try_building(self) -> None:
        """Let SB3 itself judge the spaces, the policy and the fixed values."""
        arguments = self._arguments({}, 0) | {"device": "cpu", "verbose": 0}
        with closing(self._source.make()) as env, warnings.catch_warnings():
            # Warnings here may be about defaults that every run replaces.
            warnings.simplefilter("ignore")
            try:
                self._algorithm.build(env, arguments)
            except Exception as error:
                raise InputError(
                    f"SB3 cannot build {self._algorithm} on {self.env!r}: {error}"
                ) from error


def _check_device(device: str | torch.device) -> str:
    if device == "auto":
        return "auto"
    try:
        parsed = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"Unknown device {device!r}: {error}") from None
    # SB3 would fall back to the CPU without a word.
    if parsed.type == "cuda" and (parsed.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"The device {device!r} is not available here. Use 'auto' to take CUDA "
            "wherever a run finds it."
        )
    return str(parsed)
