"""Fresh runs of the winner, which took no part in choosing it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from ax.core.arm import Arm
from ax.core.generator_run import GeneratorRun
from scipy.special import stdtrit

from botorch_risk.ax import RiskClient
from botorch_risk.ax.metadata import CONFIRM, store_spec
from botorch_risk.ax.queries import experiment_and_node
from botorch_risk.recommendation import Estimate, Recommendation
from botorch_risk.runs import RunSpec, run_seed


def begin_confirmation(client: RiskClient, best: Recommendation, number: int) -> int:
    """Start the trial of a confirming run; the node does not read such trials."""
    experiment, node = experiment_and_node(client)
    trial = experiment.new_trial(GeneratorRun([Arm(best.parameters)]))
    seed = run_seed(node.seed, trial.index)
    store_spec(trial, RunSpec(seed, best.runs + number, None, CONFIRM))
    return trial.mark_running(no_runner_required=True).index


def summarise(
    client: RiskClient, values: Sequence[float], seeds: Sequence[int]
) -> Estimate:
    """Plain statistics of confirming runs, with a jackknife t interval of the score.

    A failed run counts as what it would in the study.
    """
    experiment, node = experiment_and_node(client)
    optimizer, n = node.read(experiment).optimizer, len(values)
    problem, searched = optimizer.problem, optimizer.history.columns()[1]
    gains = problem.gains(torch.cat([searched.new_tensor(values), searched]))[:n]
    score, spread, margin = problem.sign * problem.risk.score(gains), 0.0, math.inf
    if n > 1:
        rests = (torch.cat([gains[:i], gains[i + 1 :]]) for i in range(n))
        scores = gains.new_tensor([problem.risk.score(rest) for rest in rests])
        error = float(scores.std(correction=0)) * math.sqrt(n - 1)
        spread, margin = float(gains.std()), float(stdtrit(n - 1, 0.95)) * error
    return Estimate(
        mean=problem.sign * float(gains.mean()),
        std=spread,
        score=score,
        interval=(score - margin, score + margin),
        values=tuple(values),
        seeds=tuple(seeds),
        maximize=problem.maximize,
    )
