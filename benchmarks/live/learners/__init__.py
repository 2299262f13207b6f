"""Ten learners: one of each family to tune on, and one only to report on."""

from benchmarks.live.learners import bandits, evolution, gradient, supervised, value
from benchmarks.live.variants import Variant, Variants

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

# The outcomes are a share of the best arms' reward, a percentage, and minus a loss.
VARIANTS = {
    "tuning": Variants(
        "ucb_variants",
        bandits.DRIFTING,
        {
            "calm": Variant({"drift": 0.0003}),
            "drifting": Variant({"drift": 0.004}, 100),
            "restless": Variant({"drift": 0.05}, 20_000, -20_000),
        },
    ),
    "reporting": Variants(
        "bandit_variants",
        bandits.CONTEXTUAL,
        {
            "short": Variant({"noise": 0.5, "rounds": 2000}),
            "medium": Variant({"noise": 2.0, "rounds": 6000}, 100),
            "noisy": Variant({"noise": 6.0, "rounds": 10_000}, 10_000, -10_000),
        },
    ),
}
BY_NAME = LEARNERS | {variants.name: variants for variants in VARIANTS.values()}
