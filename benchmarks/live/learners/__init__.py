"""Ten learners: one of each family to tune on, and one only to report on."""

from benchmarks.live.learners import bandits, evolution, gradient, supervised, value

TUNING = (
    gradient.REINFORCE,
    value.TILE_CODING,
    evolution.GRADIENT_ES,
    bandits.DRIFTING,
    supervised.SGD,
)
REPORTING = (
    gradient.PPO,
    value.DQN,
    evolution.CROSS_ENTROPY,
    bandits.CONTEXTUAL,
    supervised.ADAM,
)
HALVES = {"tuning": TUNING, "reporting": REPORTING}
LEARNERS = {learner.name: learner for learner in (*TUNING, *REPORTING)}
