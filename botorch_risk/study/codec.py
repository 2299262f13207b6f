"""Where a study's file departs from Ax's codec: it runs no code and loses no digit."""

from __future__ import annotations

import json
import math
import re
from typing import Any

from ax.core.data import Data, DataRow
from ax.core.map_metric import MapMetric
from ax.core.metric import Metric
from ax.storage.json_store.registry import CORE_DECODER_REGISTRY
from ax.storage.metric_registry import CORE_METRIC_REGISTRY
from ax.storage.sqa_store.decoder import Decoder
from ax.storage.sqa_store.sqa_classes import (
    SQAData,
    SQAMetric,
    SQAParameter,
    SQAParameterConstraint,
)
from ax.storage.sqa_store.sqa_config import SQAConfig
from sqlalchemy import select
from sqlalchemy.orm import Session

from botorch_risk.ax import AdaptiveReplicationNode, CostAwareNode

_FIELDS = (
    "trial_index",
    "arm_name",
    "metric_name",
    "metric_signature",
    "mean",
    "sem",
    "step",
)
# Ax hands formulas and the names in them to SymPy, which evaluates them as Python.
# Without a call, a string or a subscript, that is arithmetic and no more.
_NAME = re.compile(r"[\w .+\-/:|@~]*")
_FORMULA = re.compile(r"[\w .+\-/:|@~*()]*")
_CALL_OR_POWER = re.compile(r"[\w.)] *\(|\* *\*")


def check_formulas(session: Session) -> None:
    """Raise a `ValueError` for stored text that is more than plain arithmetic."""
    names: list[Any] = [
        name
        for metric in session.scalars(select(SQAMetric))
        for name in (metric.name, metric.signature)
    ]
    for constraint in session.scalars(select(SQAParameterConstraint)):
        for name, weight in constraint.constraint_dict.items():
            names += [name, weight, constraint.bound]
    bad = [name for name in names if not _NAME.fullmatch(str(name))]
    bad += [
        formula
        for formula in session.scalars(select(SQAParameter.expression_str))
        if formula
        and (_CALL_OR_POWER.search(formula) or not _FORMULA.fullmatch(formula))
    ]
    if bad:
        raise ValueError(f"{bad[0]!r:.80} is not plain arithmetic")


def narrow_decoder() -> Decoder:
    """A decoder that knows our nodes and plain metrics, and no other class."""
    nodes = [node.__name__ for node in (AdaptiveReplicationNode, CostAwareNode)]
    return Decoder(
        SQAConfig(
            json_decoder_registry={name: CORE_DECODER_REGISTRY[name] for name in nodes},
            json_class_decoder_registry={},
            metric_registry={
                cls: CORE_METRIC_REGISTRY[cls] for cls in (Metric, MapMetric)
            },
            runner_registry={},
        )
    )


def data_of(stored: list[SQAData]) -> Data:
    """The data of all trials, from the column-wise JSON that Ax stores for each."""
    rows = []
    for entry in stored:
        columns = json.loads(entry.data_json)
        for key in columns["trial_index"]:
            found = (columns.get(name, {}).get(key) for name in _FIELDS)
            values: list[Any] = [math.nan if v is None else v for v in found]
            rows.append(DataRow(*values))
    return Data(data_rows=rows)


def data_json(rows: list[DataRow]) -> str:
    """One trial's data as Ax reads it. Ax's own writer keeps only ten decimals."""
    table = [
        (
            r.trial_index,
            r.arm_name,
            r.metric_name,
            r.metric_signature,
            r.mean,
            r.se,
            r.step,
        )
        for r in rows
    ]
    return json.dumps(
        {
            name: {i: None if v != v else v for i, v in enumerate(column)}
            for name, column in zip(_FIELDS, zip(*table, strict=True), strict=True)
        }
    )
