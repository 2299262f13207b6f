"""Keeping a trained model in its run's folder, in files that plain SB3 reads."""

from __future__ import annotations

import json
import pickle
import warnings
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gymnasium.wrappers import NormalizeObservation

from botorch_risk.rl._environment import layers


def save(folder: Path, model: Any, facts: Mapping[str, Any]) -> None:
    """Write the model, its statistics and `facts`, or else warn and write nothing.

    A run's outcome is still good if its model cannot be saved.
    """
    trained = layers(model.get_env().unwrapped.envs[0], NormalizeObservation)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as name:
            draft = Path(name)
            model.save(draft / "model.zip")
            if (normalizer := model.get_vec_normalize_env()) is not None:
                normalizer.save(draft / "vecnormalize.pkl")
            if trained:
                statistics = [wrapper.obs_rms for wrapper in trained]
                (draft / "obs_rms.pkl").write_bytes(pickle.dumps(statistics))
            (draft / "run.json").write_text(json.dumps(facts, indent=2, default=repr))
            for file in draft.iterdir():
                file.replace(folder / file.name)
    except Exception as error:
        warnings.warn(f"Cannot save the model in {folder}: {error}", stacklevel=3)
