"""The training jobs behind the recorded tables."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import Any

import torch
from ax.api.configs import RangeParameterConfig

from botorch_risk import Curve


@dataclass(frozen=True)
class Job:
    """A search space, and `train(parameters, seed)`, which returns a full curve."""

    parameters: list[Any]
    train: Callable[[Mapping[str, Any], int], Curve]


_log = partial(RangeParameterConfig, scaling="log")


def cartpole_ppo() -> Job:
    from botorch_risk.rl import SB3Trainer

    return Job(
        [
            _log("learning_rate", (1e-4, 3e-2), "float"),
            _log("net_width", (16, 256), "int"),
            _log("batch_size", (32, 256), "int"),
            _log("n_epochs", (1, 10), "int"),
            RangeParameterConfig("gae_lambda", (0.7, 1.0), "float"),
            RangeParameterConfig("clip_range", (0.05, 0.4), "float"),
        ],
        SB3Trainer(
            "ppo", "CartPole-v1", 5120, n_envs=8, evaluations=10, episodes=3, n_steps=32
        ),
    )


def digits_mlp() -> Job:
    return Job(
        [
            _log("learning_rate", (1e-3, 1.0), "float"),
            _log("net_width", (8, 384), "int"),
            _log("batch_size", (16, 256), "int"),
            _log("weight_decay", (1e-6, 3e-2), "float"),
            RangeParameterConfig("layers", (1, 3), "int"),
            RangeParameterConfig("momentum", (0.0, 0.95), "float"),
        ],
        _train_digits,
    )


@cache
def _digits() -> tuple[torch.Tensor, ...]:
    """1,200 training images with their labels, and 597 to validate on."""
    from sklearn.datasets import load_digits

    images, labels = map(torch.tensor, load_digits(return_X_y=True))
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    images, labels = (images[order] / 8 - 1).float(), labels[order]
    return images[:1200], labels[:1200], images[1200:], labels[1200:]


def _train_digits(parameters: Mapping[str, Any], seed: int) -> Curve:
    """Validation accuracy after every second of 20 epochs of SGD."""
    images, labels, held_images, held_labels = _digits()
    start = time.perf_counter()
    torch.manual_seed(seed)
    sizes = [64] + [parameters["net_width"]] * parameters["layers"]
    network = torch.nn.Sequential()
    for inputs, outputs in pairwise(sizes):
        network.extend([torch.nn.Linear(inputs, outputs), torch.nn.ReLU()])
    network.append(torch.nn.Linear(sizes[-1], 10))
    descent = torch.optim.SGD(
        network.parameters(),
        parameters["learning_rate"],
        parameters["momentum"],
        weight_decay=parameters["weight_decay"],
    )
    epochs, accuracies, elapsed = range(2, 21, 2), [], []
    for epoch in range(1, epochs[-1] + 1):
        for batch in torch.randperm(len(labels)).split(parameters["batch_size"]):
            descent.zero_grad()
            logits = network(images[batch])
            torch.nn.functional.cross_entropy(logits, labels[batch]).backward()
            descent.step()
        if epoch in epochs:
            with torch.no_grad():
                right = network(held_images).argmax(-1) == held_labels
            accuracies.append(right.double().mean().item())
            elapsed.append(time.perf_counter() - start)
    return Curve(epochs, accuracies, elapsed[-1], elapsed)
