"""Tables and a plot of what `benchmarks.cost` has stored."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cost.methods import RISK
from benchmarks.cost.plan import FULL_RUNS, METHODS, budget
from benchmarks.report import average, cell, show
from benchmarks.tables import Table
from botorch_risk import MeanVariance, RiskMeasure

TARGET, RESAMPLES = 0.1, 2000


@dataclass(frozen=True)
class Group:
    """Tables with one budget, and each method's records on each, by repeat."""

    tables: list[Table]
    records: dict[str, list[dict[int, dict]]]

    @classmethod
    def load(cls, folder: Path, tables: list[Table]) -> Group:
        records = {
            method: [
                {
                    int(path.stem): json.loads(path.read_text())
                    for path in (folder / method / table.name).glob("*.json")
                }
                for table in tables
            ]
            for method in METHODS
        }
        return cls(tables, {m: r for m, r in records.items() if min(map(len, r)) > 1})

    @property
    def budget(self) -> int:
        return budget(self.tables[0])

    def regret(
        self,
        method: str,
        risk: RiskMeasure,
        paired_with: str | None = None,
        until: int = 0,
    ) -> list[np.ndarray]:
        """For each table, `repeats x budget` regrets; 1 where there is no answer."""
        others = self.records[paired_with or method]
        return [
            np.array(
                [
                    [
                        1 if row is None else truth[row]
                        for row in rows[: max(self.budget, until)]
                    ]
                    for repeat in sorted(records.keys() & other.keys())
                    for rows in [records[repeat]["rows"]]
                ]
            )
            for table, records, other in zip(
                self.tables, self.records[method], others, strict=True
            )
            for truth in [_regrets(table, risk)]
        ]


def _scores(table: Table, risk: RiskMeasure) -> np.ndarray:
    return np.array([risk.score(returns) for returns in table.returns])


def _regrets(table: Table, risk: RiskMeasure) -> np.ndarray:
    scores = _scores(table, risk)
    return (scores.max() - scores) / (scores.max() - np.median(scores))


def cost_to_reach(regret: np.ndarray, level: float = TARGET) -> np.ndarray:
    """The cost from which `... x budget` curves stay at a level, or budget + 1."""
    return ((regret > level) * np.arange(1, regret.shape[-1] + 1)).max(-1) + 1


def _cost_cell(regret: list[np.ndarray], level: float = TARGET) -> str:
    cost, most = cost_to_reach(average(regret)[0], level), regret[0].shape[-1]
    return f"over {most}" if cost > most else str(cost)


def overview(group: Group, risk: RiskMeasure) -> pd.DataFrame:
    rows = {}
    for method in group.records:
        regret = group.regret(method, risk)
        rows[method] = {
            "Repeats": min(map(len, regret)),
            "Cost to 90%": _cost_cell(regret),
            "Mean over repeats": cell([cost_to_reach(r) for r in regret], 0),
            "Area": cell([r.mean(1) for r in regret]),
            "At the end": cell([r[:, -1] for r in regret]),
        }
    return pd.DataFrame(rows).T


def ratios(
    group: Group, risk: RiskMeasure, pairs: list[tuple[str, str]]
) -> pd.DataFrame:
    """With 90% intervals from resampling each table's repeats, in pairs."""
    measures = {
        "Cost to 90%": lambda parts: cost_to_reach(
            np.mean([r.mean(1) for r in parts], 0)
        ),
        "Mean over repeats": lambda parts: np.mean(
            [cost_to_reach(r).mean(1) for r in parts], 0
        ),
        "Area": lambda parts: np.mean([r.mean((1, 2)) for r in parts], 0),
    }
    rows, rng = {}, np.random.default_rng(0)
    for a, b in pairs:
        if a not in group.records or b not in group.records:
            continue
        both = group.regret(a, risk, b), group.regret(b, risk, a)
        picks = [rng.integers(len(r), size=(RESAMPLES, len(r))) for r in both[0]]
        for pick in picks:
            pick[0] = range(pick.shape[1])  # The data as they are.
        drawn = [
            [r[pick] for r, pick in zip(side, picks, strict=True)] for side in both
        ]
        rows[f"{a} / {b}"] = {}
        for name, measure in measures.items():
            ratio = measure(drawn[0]) / measure(drawn[1])
            low, high = np.quantile(ratio[1:], [0.05, 0.95])
            rows[f"{a} / {b}"][name] = f"{ratio[0]:.2f} ({low:.2f} to {high:.2f})"
        # Where a method never gets there, its cost is only known to exceed the budget.
        never = tuple(_cost_cell(side).startswith("over") for side in both)
        if any(never):
            bound = rows[f"{a} / {b}"]["Cost to 90%"]
            rows[f"{a} / {b}"]["Cost to 90%"] = (
                "neither"
                if all(never)
                else f"{'over' if never[0] else 'under'} {bound}"
            )
    return pd.DataFrame(rows).T


def against_full_length(group: Group) -> pd.DataFrame:
    """What it costs the default to match full-length Racing after its 300 runs."""
    if not {"default", "racing-full"} <= group.records.keys():
        return pd.DataFrame()
    ends = []
    for table, records in zip(group.tables, group.records["racing-full"], strict=True):
        truth = _regrets(table, RISK)
        at = [(r, np.searchsorted(r["runs"], FULL_RUNS)) for r in records.values()]
        ends.append(np.array([(truth[r["rows"][i]], i + 1) for r, i in at]))
    (level, cost), ours = (
        average(ends)[0],
        group.regret("default", RISK, until=METHODS["default"].least_budget),
    )
    row = {
        "Its regret": cell([end[:, 0] for end in ends]),
        "Its cost": f"{cost:.0f}",
        "The default's cost to match": _cost_cell(ours, level),
        "The default's regret at 210": cell([r[:, 209] for r in ours]),
    }
    return pd.DataFrame({"racing-full": row}).T


def coverage(group: Group) -> pd.DataFrame:
    """How often the 90% interval holds the true score, halfway and at the end."""
    rows = {}
    for method in ("default", "boil-uc-1"):
        for cost in (
            (group.budget // 2, group.budget) if method in group.records else ()
        ):
            held = [
                np.array(
                    [
                        100.0 * (low <= scores[r["rows"][cost - 1]] <= high)
                        for r in records.values()
                        for low, high in [r["intervals"][cost - 1]]
                    ]
                )
                for table, records in zip(
                    group.tables, group.records[method], strict=True
                )
                for scores in [_scores(table, RISK)]
            ]
            rows.setdefault(method, {})[f"At {cost}"] = cell(held, 1)
    return pd.DataFrame(rows).T


def plot(groups: dict[str, Group], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.5 * len(groups), 3.6), layout="constrained")
    for number, (title, group) in enumerate(groups.items(), 1):
        axes = figure.add_subplot(1, len(groups), number)
        shown = [m for m in group.records if not METHODS[m].needs_seconds]
        for method in shown:
            mean, error = average(group.regret(method, RISK))
            cost = np.arange(1, len(mean) + 1)
            (line,) = axes.plot(cost, mean, label=method)
            axes.fill_between(
                cost,
                mean - error,
                mean + error,
                color=line.get_color(),
                alpha=0.15,
                lw=0,
            )
        axes.set(
            title=title,
            xlabel="cost, in mean full runs",
            ylabel="regret",
            ylim=(0, 0.8),
        )
    figure.axes[0].legend()
    figure.savefig(path, dpi=90)


def report(folder: Path, tables: list[Table]) -> None:
    """Print the tables, and draw `cost.png` in the folder."""
    kinds = {
        "Cost in steps": [table for table in tables if not table.timed],
        "Cost in seconds": [table for table in tables if table.timed],
    }
    groups = {name: Group.load(folder, some) for name, some in kinds.items() if some}
    pairs = [
        ("default", m)
        for m in METHODS
        if m.startswith(("hyper", "boil-uc-1", "racing"))
    ]
    pairs += [(m, "boil") for m in METHODS if m.startswith("boil-uc")]
    for title, group in groups.items():
        for name, risk in (("risk-averse", RISK), ("mean", MeanVariance(0.0))):
            show(f"{title}: {name} regret", overview(group, risk))
            show("Ratios", ratios(group, risk, pairs))
        show("Against full length", against_full_length(group))
        show("Coverage (%)", coverage(group))
    if groups := {name: group for name, group in groups.items() if group.records}:
        plot(groups, folder / "cost.png")
