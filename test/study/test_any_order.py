"""Ask, tell, cancel, crash and reopen, in any order."""

import math
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from botorch_risk import Curve, RiskAverseOptimizer
from botorch_risk.policies import Racing
from botorch_risk.storage import store
from botorch_risk.study.definition import define, optimizer_of
from test.study.support import hill

SPACE = {"x": {"range": [0.0, 1.0], "step": 0.25}}
VALUES = st.sampled_from([math.nan, 1 / 3, 1e-12, -2.0, 500.0])
SOME = st.integers(0, 99)


def new_optimizer():
    return RiskAverseOptimizer(SPACE, policy=Racing(initial=3), max_steps=10)


class AnyOrder(RuleBasedStateMachine):
    """A stored study, beside a twin that never crashes and a plain list of outcomes."""

    def __init__(self):
        super().__init__()
        self.folder = TemporaryDirectory()
        self.path = Path(self.folder.name, "study.db")
        self.optimizer, self.twin = new_optimizer(), new_optimizer()
        self.store = store.Store(self.path)
        self.definition = define(hill, SPACE, self.twin.names, self.twin)
        self.store.rewrite(self.definition, [])
        self.pending, self.expected = [], []

    def teardown(self):
        self.store.close()
        self.folder.cleanup()

    def save(self, run):
        self.store.save([self.optimizer.log.runs[run.number]])

    @rule()
    def ask(self):
        run, same = self.optimizer.ask_run(), self.twin.ask_run()
        assert (run.spec, run.parameters) == (same.spec, same.parameters)
        self.save(run)
        self.pending.append(run)
        self.expected.append((run.seed, "pending", "nan"))

    @precondition(lambda self: self.pending)
    @rule(some=SOME, value=VALUES, crash=st.booleans())
    def tell(self, some, value, crash):
        run = self.pending.pop(some % len(self.pending))
        for optimizer in (self.optimizer, self.twin):
            optimizer.tell(run, Curve([1, run.steps], [math.inf, value], seconds=2.5))
        failed = math.isnan(value)
        self.expected[run.number] = (
            run.seed,
            "failed" if failed else "finished",
            repr(value),
        )
        if crash and not failed:  # Noted, but killed before it was stored.
            self.store.journal.note(self.optimizer.log.runs[run.number])
            self.reopen()
        else:
            self.save(run)

    @precondition(lambda self: self.pending)
    @rule(some=SOME)
    def cancel(self, some):
        run = self.pending.pop(some % len(self.pending))
        self.optimizer.cancel(run)
        self.twin.cancel(run)
        self.save(run)
        self.expected[run.number] = run.seed, "lost", "nan"

    @rule()
    def crash_before_a_suggestion_is_stored(self):
        self.optimizer.ask_run()
        self.reopen()

    @rule()
    def reopen(self):
        self.store.close()
        self.store = store.Store(self.path)
        self.optimizer = optimizer_of(self.store.read())
        self.store.rewrite(self.definition, self.optimizer.log.runs)

    @invariant()
    def nothing_is_lost_or_repeated(self):
        for runs in (self.optimizer.log.runs, store.read(self.path).runs):
            assert [(r.seed, r.status, repr(r.value)) for r in runs] == self.expected
        assert len({seed for seed, *_ in self.expected}) == len(self.expected)

    @invariant()
    def the_log_follows_from_its_records_alone(self):
        fresh = new_optimizer()
        fresh.tell_records(replace(run) for run in self.twin.log.runs)
        a, b = (
            (
                *(log.X.tolist(), log.pending, log.short, log.dropped, log.screened),
                *([[r.number for r in runs] for runs in log.results], log.finished),
                *(repr(log.column("value").tolist()), log.configurations().tolist()),
            )
            for log in (fresh.log, self.twin.log)
        )
        assert a == b


TestAnyOrder = AnyOrder.TestCase
TestAnyOrder.settings = settings(max_examples=8, stateful_step_count=30)
