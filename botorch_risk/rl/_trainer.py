"""A training function for Stable-Baselines3."""

from __future__ import annotations

import copy
import json
import os
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy

from botorch_risk.core.curves import Curve
from botorch_risk.core.declarations import Declared, as_data
from botorch_risk.core.devices import check_device
from botorch_risk.core.errors import InputError, check_integer
from botorch_risk.core.fingerprint import fingerprint
from botorch_risk.rl._algorithms import Algorithm
from botorch_risk.rl._environment import Env, EnvSource, Wrap, by_task, listed, wrapped
from botorch_risk.rl._evaluation import episode_seeds, evaluator
from botorch_risk.rl._isolation import SEED_LIMIT, first_env_seed, isolated
from botorch_risk.rl._learning import (
    Copies,
    TrainingEnvs,
    learn,
    monitored,
    new_callbacks,
)
from botorch_risk.rl._names import import_modules
from botorch_risk.rl._parameters import PLAIN, Parameters, flattened, layered, net_shape
from botorch_risk.rl._saving import save
from botorch_risk.rl._search_space import (
    Setting,
    build_space,
    check_configs,
    default_values,
)
from botorch_risk.rl._snippet import write_snippet
from botorch_risk.rl._zoo import read_entry, write_entries

_SB3_BUFFER_SIZE = 1_000_000
_TOY_COPIES = 10


class SB3Trainer:
    """Trains one SB3 agent at each call, and returns its learning curve.

    Parameters are the keyword arguments of the algorithm's class and of its policy,
    and these: `normalize`, `frame_stack`, `net_width`, `net_depth`,
    `action_noise_std`, `action_noise_type`, and `learning_rate_schedule` and its like.

    Args:
        algo: The name of an algorithm of SB3 or sb3-contrib, in any letter case, or a
            subclass of `BaseAlgorithm`.
        env: A gymnasium id, or a function that returns a new environment at each call.
            A list of ids, or a dict of either by name, gives the study's `tasks`.
        steps: Environment steps in a full run, over all training environments.
        n_envs: Training environments that step side by side, in this process. It
            must divide `steps`.
        evaluations: Evenly spaced points on the curve of a full run.
        episodes: Episodes averaged at each point.
        episode_limit: The step at which an evaluation episode is cut. By default
            the environment's time limit, or 10,000 if it has none.
        eval_envs: Environments that play those episodes side by side. By default one,
            but ten for the ids of gymnasium's classic control and toy text.
        env_kwargs: Keywords for `gym.make`, or for the function `env`.
        wrappers: Functions or classes that wrap each environment, in turn.
        vec_wrappers: The same for the `VecEnv`, under `normalize` and `frame_stack`.
        callback: An SB3 callback, which each run copies; a function of no arguments
            that makes one; or a list of those.
        imports: Modules to import wherever a run trains, to register environments.
        policy: An SB3 policy or its name; by default chosen from the observations.
        device: A torch device, or "auto" for CUDA where there is one.
        threads: How many threads torch uses during a run.
        defaults: Values in place of SB3's, for parameters that a run does not give.
        fixed: Parameters that are the same in every run.
        **keywords: More fixed parameters.

    Attributes:
        tasks: The names of the environments, if `env` is a list or a dict.

    Raises:
        InputError: If SB3 cannot build this algorithm on this environment.

    Example:
        >>> trainer = SB3Trainer("ppo", "CartPole-v1", 4096, n_steps=256)
        >>> trainer({"learning_rate": 3e-3}, seed=0).final
    """

    metric = "return"

    def __init__(
        self,
        algo: str | type[BaseAlgorithm],
        env: Env | Sequence[str] | Mapping[str, Env],
        steps: int,
        *,
        n_envs: int = 1,
        evaluations: int = 4,
        episodes: int = 10,
        episode_limit: int | None = None,
        eval_envs: int | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        wrappers: Wrap | Sequence[Wrap] = (),
        vec_wrappers: Wrap | Sequence[Wrap] = (),
        callback: Any = None,
        imports: str | Sequence[str] = (),
        policy: str | type[BasePolicy] | None = None,
        device: str | torch.device = "cpu",
        threads: int = 1,
        defaults: Mapping[str, Any] | None = None,
        fixed: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        self._algorithm = Algorithm(algo, policy)
        self._parameters = taken = Parameters(self._algorithm)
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
        self.episode_limit = _optional("episode_limit", episode_limit)
        self.eval_envs = _optional("eval_envs", eval_envs)
        if not isinstance(env_kwargs or {}, Mapping):
            raise InputError(f"env_kwargs must be a dict, got {env_kwargs!r}.")
        self.env_kwargs = dict(env_kwargs or {})
        self.wrappers, self.vec_wrappers = listed(wrappers), listed(vec_wrappers)
        self.callback = listed(callback)
        self.imports = import_modules(imports)
        # SB3 would fall back from a missing GPU to the CPU without a word.
        self.device = check_device(device) or "cpu"
        self.threads = check_integer("threads", threads)
        mapped = taken.check({} if fixed is None else fixed, {})
        for name in mapped.keys() & keywords.keys():
            raise InputError(f"{name!r} is given both in `fixed` and as a keyword.")
        self.fixed = copy.deepcopy(taken.check(mapped | keywords, {}))
        checked = taken.check({} if defaults is None else defaults, {})
        self._defaults = copy.deepcopy(taken.check(flattened(checked, taken), {}))
        self._policy = policy
        self._sources = {
            task: EnvSource(given, self.env_kwargs, self.wrappers)
            for task, given in by_task(env).items()
        }
        self.tasks = tuple(task for task in self._sources if task is not None)
        with isolated(0, self.threads):
            new_callbacks(self.callback)
            self._network, *_ = [self._try(source) for source in self._sources.values()]
        self.policy = self._policy_on(next(iter(self._sources.values())))

    @classmethod
    def from_zoo(
        cls,
        path: str | os.PathLike[str],
        algo: str | type[BaseAlgorithm],
        env: str | Sequence[str],
        steps: int | None = None,
        *,
        imports: str | Sequence[str] = (),
        **options: Any,
    ) -> SB3Trainer:
        """A trainer with the settings of an entry in an RL Zoo YAML file.

        The entry's parameters become the trainer's `defaults`, so they are the
        baseline, and hold wherever the search does not vary them. Nothing in the file
        is evaluated.

        Args:
            path: The file.
            algo: The algorithm that it is for.
            env: A gymnasium id, which picks the entry as it does in the Zoo. Of
                several, the first picks it.
            steps: By default the entry's `n_timesteps`, as a multiple of `n_envs`.
            imports: Modules to import, and whose classes the entry may name.
            **options: Other arguments of the trainer. They replace the entry's.
        """
        first = next(iter(by_task(env).values()))
        if not isinstance(first, str):
            raise InputError(f"A Zoo entry is found by a gymnasium id, not {first!r}.")
        imports = import_modules(imports)
        entry = read_entry(path, algo, first, imports)
        entry["defaults"] = layered(entry["defaults"], options.pop("defaults", {}))
        entry |= options
        if (length := entry.pop("steps", None)) is None and steps is None:
            raise InputError(f"The entry in {path} has no n_timesteps, so give steps.")
        if steps is None:
            steps = length - length % check_integer("n_envs", entry["n_envs"])
        return cls(algo, env, steps, imports=imports, **entry)

    def to_zoo(self, parameters: Mapping[str, Any]) -> str:
        """YAML from which RL Zoo trains this configuration, on each environment.

        Raises:
            InputError: If it has a part that the Zoo cannot name, such as a lambda.
        """
        names = ("steps", "n_envs", "env_kwargs", "vec_wrappers", "callback")
        entries = [
            {name: getattr(self, name) for name in names}
            | {"env": source.given, "wrappers": source.all_wrappers}
            | {"policy": self._policy_on(source)}
            | {"values": self._values(parameters, source)}
            for source in self._sources.values()
        ]
        return write_entries(entries, self._parameters)

    @property
    def task(self) -> str:
        """The study's name in its report."""
        env = self.env if isinstance(self.env, str) else ", ".join(self.tasks)
        env = env or getattr(self.env, "__name__", "")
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
        other objects among them follow, and those of environments that others than
        gymnasium have registered.
        """
        details: list[str] = []

        def name(value: Any) -> str:
            details.extend(fingerprint(value, settled=True))
            return getattr(value, "__qualname__", type(value).__qualname__)

        always = (
            "algo",
            "env",
            "steps",
            "n_envs",
            "episodes",
            "episode_limit",
            "policy",
        )
        facts = {fact: getattr(self, fact) for fact in always} | self.fixed
        for fact in ("env_kwargs", "wrappers", "vec_wrappers", "callback", "_defaults"):
            facts |= {fact.lstrip("_"): value} if (value := getattr(self, fact)) else {}
        if isinstance(self.env, list | tuple):
            del facts["env"]  # A study knows its tasks, and may be given more.
        if self.algo != self._algorithm.family:
            facts["algo"] = self._algorithm.cls
        settings = json.dumps(facts, sort_keys=True, default=name)
        registered = [line for s in self._sources.values() for line in s.registration]
        return "\n".join([settings, *details, *registered])

    def __call__(
        self,
        parameters: Mapping[str, Any],
        seed: int,
        steps: int | None = None,
        *,
        folder: str | os.PathLike[str] | None = None,
        should_stop: Callable[[float, float], bool] | None = None,
        task: str | None = None,
    ) -> Curve:
        """Train and evaluate one configuration with one seed.

        Args:
            parameters: The configuration.
            seed: An integer in [0, 2**31).
            steps: Stop after this many steps of the full run, rounded down to a
                multiple of `n_envs`.
            folder: Where to save the model and its normalisation, unless the run
                diverges or `should_stop` ends it.
            should_stop: Is given the step and value of each point, and ends the run
                by returning True.
            task: Which of `tasks` to train on, if there are several.

        Returns:
            At each point, the mean return of the policy after that many steps.
            The curve ends early, with NaN, if the policy diverged.
        """
        source = self._source(task)
        arguments, vec_wrappers = self._plan(parameters, seed, source)
        points, seed = self._points(steps), arguments["seed"]
        seeds = episode_seeds(seed, self.episodes)
        copies = self.eval_envs or (_TOY_COPIES if source.is_toy else 1)
        import_modules(self.imports)
        with isolated(seed, self.threads), ExitStack() as stack:
            start, elapsed = time.perf_counter(), []
            inner = TrainingEnvs(
                stack.enter_context(source.open(self.n_envs, monitored))
            )
            envs = stack.enter_context(closing(wrapped(inner, vec_wrappers)))
            limit, masked = self.episode_limit, self._algorithm.masked
            evaluate = stack.enter_context(
                evaluator(source, vec_wrappers, seeds, copies, limit, masked)
            )
            callbacks = new_callbacks(self.callback)
            model = self._algorithm.build(envs, arguments)
            envs.seed(first_env_seed(seed, self.n_envs))

            def timed() -> float:
                value = evaluate(model, envs)
                elapsed.append(time.perf_counter() - start)
                return value

            values, finished = learn(
                model, inner, timed, points, self.steps, callbacks, should_stop
            )
            if finished and folder is not None:
                facts = {"parameters": dict(parameters), "seed": seed, "task": task}
                facts |= {"steps": max(values), "return": values[max(values)]}
                save(Path(folder), model, facts | {"episode_seeds": seeds})
            stack.close()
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
        check_configs(self._parameters, parameter_configs, self.fixed)

    def search_space(
        self, overrides: Declared = (), *, drop: Iterable[str] = ()
    ) -> Any:
        """The default search space, less what this trainer holds fixed.

        The default rollout lengths are fitted to `steps` and `n_envs`, and the space
        is widened to hold the trainer's `defaults`. The arguments are those of
        `botorch_risk.rl.search_space`.
        """
        return build_space(self._parameters, overrides, drop, self._setting())

    def defaults(self, space: Declared | None = None) -> dict[str, Any]:
        """The default of each parameter of a space, by default of `search_space()`.

        This serves as a `baseline`. It holds the trainer's `defaults`, and else SB3's.
        SB3's `n_steps` for PPO and its kin is divided by `n_envs`, so that a rollout
        stays as long as with one environment.
        """
        names = as_data(self.search_space() if space is None else space)
        return default_values(self._parameters, names, self._setting(), self._network)

    def snippet(
        self, parameters: Mapping[str, Any], seed: int = 0, task: str | None = None
    ) -> str:
        """Python source that trains the same model as `self(parameters, seed)`.

        A value that cannot be written or imported, such as a lambda, appears as
        a name that a comment asks the reader to define. `task` is by default the first.
        """
        source = self._source(task or next(iter(self._sources)))
        arguments, vec_wrappers = self._plan(parameters, seed, source)
        return write_snippet(
            self._algorithm,
            source,
            vec_wrappers,
            arguments,
            self.callback,
            self.imports,
            self.steps,
            self.n_envs,
        )

    def _setting(self) -> Setting:
        dicts = any(s.policy == "MultiInputPolicy" for s in self._sources.values())
        return Setting(self.fixed, self.steps, self.n_envs, dicts, self._defaults)

    def _source(self, task: str | None) -> EnvSource:
        if len(self._sources) == 1 and task in (None, self.env):
            (task,) = self._sources
        if task not in self._sources:
            raise InputError(
                f"The task is {task!r}, but the trainer was made for "
                f"{list(self.tasks) or self.env!r}. Give it a list of all as env."
            )
        return self._sources[task]

    def _policy_on(self, source: EnvSource) -> Any:
        return self._policy or self._algorithm.policy_like(source.policy)

    def _values(self, parameters: Mapping[str, Any], source: EnvSource) -> Any:
        """Every parameter that a run does not leave to SB3."""
        given = self._parameters.check(parameters, self.fixed) | self.fixed
        values = layered(self._defaults, given)
        frequency = values.get("train_freq")
        if self.n_envs > 1 and isinstance(frequency, tuple) and "episode" in frequency:
            raise InputError("A train_freq in episodes needs n_envs = 1.")
        if "buffer_size" in self._algorithm.keywords and source.policy != "MlpPolicy":
            # A million images seldom fit in memory, and a run stores only `steps`.
            values.setdefault("buffer_size", min(self.steps, _SB3_BUFFER_SIZE))
        return values

    def _plan(
        self, parameters: Mapping[str, Any], seed: int, source: EnvSource
    ) -> tuple[dict[str, Any], list[Wrap]]:
        """The arguments of the SB3 model, and the wrappers around its `VecEnv`."""
        seed = check_integer("seed", seed, minimum=0)
        if seed >= SEED_LIMIT:
            raise InputError(f"seed must be below 2**31, got {seed}.")
        values = self._values(parameters, source)
        arguments = {
            "policy": self._policy_on(source),
            **self._parameters.arguments(values, source.action_space),
            "seed": seed,
            "device": self.device,
        }
        return arguments, [*self.vec_wrappers, *self._parameters.vec_wrappers(values)]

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

    def _try(self, source: EnvSource) -> dict[str, Any]:
        """Let SB3 itself judge the settings, and return those of its network."""
        with source.probe() as env, warnings.catch_warnings():
            # Warnings here may be about defaults that every run replaces.
            warnings.simplefilter("ignore")
            arguments, vec_wrappers = self._plan({}, 0, source)
            quiet = {"verbose": 0} if "verbose" in arguments else {}
            try:
                if self._algorithm.masked:
                    env.get_wrapper_attr("action_masks")
                envs = Copies([env])
                # Nothing steps here, so one copy can stand for them all.
                envs.envs, envs.num_envs = [env] * self.n_envs, self.n_envs
                with closing(wrapped(envs, vec_wrappers)) as outer:
                    arguments |= quiet | {"device": "cpu"}
                    model = self._algorithm.build(outer, arguments)
            except Exception as error:
                raise InputError(
                    f"SB3 cannot build {self._algorithm} on {source.given!r}: {error}"
                ) from error
        chosen = {k: v for k, v in model.policy_kwargs.items() if type(v) in PLAIN}
        return chosen | net_shape(getattr(model.policy, "net_arch", None))


def _optional(name: str, count: int | None) -> int | None:
    return None if count is None else check_integer(name, count)
