"""Whether the README's command pays: its winner against SB3's defaults."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from benchmarks.files import quiet_and_single_threaded
from botorch_risk import MeanDownside, Study
from botorch_risk.cli import main as command
from botorch_risk.rl import SB3Trainer

_FRESH_SEEDS = range(1_000_000, 1_000_000 + 20 * 1000, 1000)


def fresh(path: Path, train: SB3Trainer, parameters: dict[str, Any]) -> str:
    """The score, mean and worst return of twenty trainings, kept at `path`."""
    if not path.exists():
        values = [train(parameters, seed).final for seed in _FRESH_SEEDS]
        path.write_text(json.dumps(values))
    values = json.loads(path.read_text())
    score, mean = MeanDownside(1.0).score(values), sum(values) / len(values)
    return f"score {score:.0f}, mean {mean:.0f}, worst {min(values):.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algo", default="dqn")
    parser.add_argument("--env", default="CartPole-v1")
    parser.add_argument("--steps", type=int, default=8192)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seeds", type=int, nargs="*", default=range(5))
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results/agents"))
    given = parser.parse_args()
    quiet_and_single_threaded()
    out = given.out / f"{given.algo}-{given.env}-{given.steps}-{given.runs}"
    out.mkdir(parents=True, exist_ok=True)
    task = given.algo, given.env, given.steps
    train = SB3Trainer(
        *task, n_envs=8 if given.algo in ("ppo", "a2c") else 1, evaluations=1
    )
    defaults = fresh(out / "defaults.json", SB3Trainer(*task, evaluations=1), {})
    lines = [f"SB3's defaults: {defaults}"]
    names = ("algo", "env", "steps", "runs", "workers")
    options = [f"--{name}={getattr(given, name)}" for name in names]
    for seed in given.seeds:
        command(["tune", *options, f"--seed={seed}", f"--storage={out}/{seed}.db"])
        study = Study.load(out / f"{seed}.db")
        result = fresh(out / f"{seed}.json", train, study.best.parameters)
        versus: Any = study.versus_baseline
        lines.append(f"Seed {seed}: {result}; the study said {versus.verdict!r}")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
