"""A training function for Stable-Baselines3."""

from __future__ import annotations

import copy
import json
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import Any

import gymnasium as gym
import torch
from stable_baselines3.common.policies import BasePolicy

from botorch_risk.core.curves import Curve
from botorch_risk.core.declarations import Declared, as_data
from botorch_risk.core.devices import check_device
from botorch_risk.core.errors import InputError, check_integer
from botorch_risk.core.fingerprint import fingerprint
from botorch_risk.rl._algorithms import Algorithm
from botorch_risk.rl._environment import EnvSource
from botorch_risk.rl._evaluation import Evaluator
from botorch_risk.rl._isolation import SEED_LIMIT, first_env_seed, isolated
from botorch_risk.rl._learning import TrainingEnvs, learn
from botorch_risk.rl._search_space import (
    Setting,
    build_space,
    check_configs,
    default_values,
)
from botorch_risk.rl._snippet import write_snippet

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
        steps: Environment steps in a full run, over all training environments.
        n_envs: Training environments that step side by side, in this process. It
            must divide `steps`.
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
        n_envs: int = 1,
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
        self.n_envs = check_integer("n_envs", n_envs)
        if self.steps % self.n_envs:
            raise InputError(
                f"steps must be a multiple of n_envs = {n_envs}, got {steps}."
            )
        self.evaluations = check_integer("evaluations", evaluations)
        self.episodes = check_integer("episodes", episodes)
        if episode_limit is not None:
            episode_limit = check_integer("episode_limit", episode_limit)
        self.episode_limit = episode_limit
        # SB3 would fall back from a missing GPU to the CPU without a word.
        self.device = check_device(device) or "cpu"
        self.threads = check_integer("threads", threads)
        mapped = self._algorithm.check({} if fixed is None else fixed, {})
        for name in mapped.keys() & keywords.keys():
            raise InputError(f"{name!r} is given both in `fixed` and as a keyword.")
        self.fixed = copy.deepcopy(self._algorithm.check(mapped | keywords, {}))
        with isolated(0, self.threads):
            self._source = EnvSource(env)
            self.policy = self._source.policy if policy is None else policy
            self._try_building()

    metric = "return"

    @property
    def task(self) -> str:
        """The study's name in its report."""
        env = (
            self.env if isinstance(self.env, str) else getattr(self.env, "__name__", "")
        )
        return f"{self._algorithm} on {env}" if env else str(self._algorithm)

    def __repr__(self) -> str:
        return (
            f"SB3Trainer({self.algo!r}, {self.env!r}, {self.steps}, "
            f"n_envs={self.n_envs}, fixed={self.fixed!r})"
        )

    @property
    def identity(self) -> str:
        """What decides the outcomes, so that a stored study is not resumed as another.

        The first line names the settings. The code and arguments of any functions and
        other objects among them follow.
        """

        details: list[str] = []

        def name(value: Any) -> str:
            details.extend(fingerprint(value, settled=True))
            return getattr(value, "__qualname__", type(value).__qualname__)

        facts = (
            "algo",
            "env",
            "steps",
            "n_envs",
            "episodes",
            "episode_limit",
            "policy",
        )
        settings = json.dumps(
            {fact: getattr(self, fact) for fact in facts} | self.fixed,
            sort_keys=True,
            default=name,
        )
        return "\n".join([settings, *details])

    def __call__(
        self, parameters: Mapping[str, Any], seed: int, steps: int | None = None
    ) -> Curve:
        """Train and evaluate one configuration with one seed.

        Args:
            parameters: The configuration.
            seed: An integer in [0, 2**31).
            steps: Stop after this many steps of the full run, rounded down to a
                multiple of `n_envs`.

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
                self._source.open(self.n_envs) as copies,
                closing(
                    Evaluator(self._source, seed, self.episodes, self.episode_limit)
                ) as evaluate,
            ):
                envs = TrainingEnvs(copies)
                model = self._algorithm.build(envs, arguments)
                envs.seed(first_env_seed(seed, self.n_envs))
                elapsed = []

                def timed(policy: BasePolicy) -> float:
                    value = evaluate(policy)
                    elapsed.append(time.perf_counter() - start)
                    return value

                values = learn(model, envs, timed, points, self.steps)
            seconds = time.perf_counter() - start
        if self.steps in values and model._n_updates == 0:
            warnings.warn(
                f"{self._algorithm} made no update in {self.steps} steps, so the "
                "curve is that of an untrained policy. Train for longer, or lower "
                f"{'n_steps' if self._algorithm.on_policy else 'learning_starts'}.",
                stacklevel=2,
            )
        return Curve(list(values), list(values.values()), seconds, elapsed)

    def check(self, parameter_configs: Declared) -> None:
        """Refuse a search space that this trainer cannot run, without training.

        Raises:
            InputError: If SB3 does not take a parameter's name or type, or the
                trainer holds the parameter fixed.
        """
        check_configs(self._algorithm, parameter_configs, self.fixed)

    def search_space(
        self, overrides: Declared = (), *, drop: Iterable[str] = ()
    ) -> Any:
        """The default search space, less what this trainer holds fixed.

        The default rollout lengths are fitted to `steps` and `n_envs`. The
        arguments are those of `botorch_risk.rl.search_space`.
        """
        setting = Setting(
            self.fixed,
            self.steps,
            self.n_envs,
            dict_observations=self._source.policy == "MultiInputPolicy",
        )
        return build_space(self._algorithm, overrides, drop, setting)

    def defaults(self, space: Declared | None = None) -> dict[str, Any]:
        """SB3's own value of each parameter of a space, by default `search_space()`.

        This serves as a `baseline`. PPO's `n_steps` is divided by `n_envs`, so that a
        rollout stays as long as SB3's with one environment.
        """
        names = as_data(self.search_space() if space is None else space)
        return default_values(self._algorithm, names, self.n_envs)

    def snippet(self, parameters: Mapping[str, Any], seed: int = 0) -> str:
        """Python source that trains the same model as `self(parameters, seed)`.

        A value that cannot be written or imported, such as a lambda, appears as
        a name that a comment asks the reader to define.
        """
        arguments = self._arguments(parameters, seed)
        return write_snippet(
            self._algorithm, self._source, arguments, self.steps, self.n_envs
        )

    def _arguments(self, parameters: Mapping[str, Any], seed: int) -> dict[str, Any]:
        """Every argument of the SB3 model but the environment."""
        seed = check_integer("seed", seed, minimum=0)
        if seed >= SEED_LIMIT:
            raise InputError(f"seed must be below 2**31, got {seed}.")
        values = self._algorithm.check(parameters, self.fixed) | self.fixed
        frequency = values.get("train_freq")
        if self.n_envs > 1 and isinstance(frequency, tuple) and "episode" in frequency:
            raise InputError("A train_freq in episodes needs n_envs = 1.")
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
        steps = self.steps if steps is None else steps
        steps = check_integer("steps", steps, minimum=self.n_envs)
        if steps > self.steps:
            raise InputError(
                f"steps must be at most the trainer's {self.steps}, got {steps}."
            )
        grid = (self.steps * i // self.evaluations for i in range(1, self.evaluations))
        points = [point for point in grid if point < steps] + [steps]
        return {point - point % self.n_envs for point in points} - {0}

    def _try_building(self) -> None:
        """Let SB3 itself judge the spaces, the policy and the fixed values."""
        arguments = self._arguments({}, 0) | {"device": "cpu", "verbose": 0}
        with self._source.open(self.n_envs) as copies, warnings.catch_warnings():
            # Warnings here may be about defaults that every run replaces.
            warnings.simplefilter("ignore")
            try:
                self._algorithm.build(TrainingEnvs(copies), arguments)
            except Exception as error:
                raise InputError(
                    f"SB3 cannot build {self._algorithm} on {self.env!r}: {error}"
                ) from error
