"""Every tuned constant of the default model and policy.

They are heuristics, chosen on the tuning half of the benchmarks. Variances are on the
warped scale, where the outcomes have a variance of 1. docs/methods.md has the formulas.
"""

# The warp.

# An outcome is off the scale if the gap above it is this many times the span of all
# better ones. A learner's own collapses stay on the scale, unlike penalties.
OFF_SCALE = 20.0
# The warp turns logarithmic at this many times the span of the better three quarters of
# the outcomes. Sooner, it would hide the slopes that lead to a narrow valley.
BEND = 5.0

# The priors of the level.

# The prior mean falls by this much from the centre of the space to its corners, since
# ranges are set around plausible values. More hides an optimum that lies at a bound.
INTERIOR = 2.5
# The lengthscale of interactions, over the root of the number of inputs, as distances
# grow with that. A few hundred noisy runs resolve nothing finer.
LENGTHSCALE = 0.22
# The variance of own effects. It is small so that a lucky run is first put down to
# noise; replicates raise it where configurations do differ from their neighbours.
OWN_VARIANCE = 0.006
# The variance between runs, until replicates have measured it.
NOISE_VARIANCE = 0.2
# The prior sd, mostly of a logarithm, of what few runs cannot tell. Wider priors let
# the fit drop the interactions or an input early, and the search never corrects that.
FIRM_PRIOR = 0.7
# That of the main effects, which differ tenfold from one input to the next. Own effects
# and noise have twice this, since they may be nil.
LOOSE_PRIOR = 1.5

# The variance between runs.

# What counts as near, in each input of the unit cube: neighbours share their variance
# over this distance, and the search steps about as far. It must be less than the way
# from a quiet optimum to a loud one.
NEIGHBOURHOOD = 0.2
# No configuration counts as more runs than this in the variance of others. Otherwise
# the leader, which is chosen for being quiet, would make every place look quiet.
SATURATION = 3.0
# The model's prediction is worth at least this many runs beside a configuration's own.
# With fewer, a lucky streak outvotes the neighbours; with more, a collapse is diluted.
PSEUDO_RUNS = 5.0

# The search and the report.

# The search multiplies the score's sd by this. A fitted GP is too sure of itself, and a
# search that believes it stays with its first good region.
DOUBT = 1.6
# The reported score lies this many sd below the posterior mean: about the luck that is
# left in the best of many configurations.
CAUTION = 1.0
# An unseen collapse is taken to be this share of how far the runs nearby lie below a
# configuration. It is set so that the interval's bad end holds 95% of the time.
FALL = 0.9
# One run in this many goes to the model's optimum, which a hopeful search passes by.
OPTIMUM_PERIOD = 4
# A point's worth is divided by this power of one plus the pending runs around it. They
# may show that the model is wrong there, which taking them as predicted leaves out.
CROWDING = 3.0

# Related studies.

# The weight that is expected of all related levels together, and its prior sd. With
# these, a dozen runs can overturn a study that misleads.
RELATED_WEIGHT, RELATED_DOUBT = 0.7, 0.5

# Curves and costs.

# A run contends if it ends among this share of the best, or above the leader's mean.
CONTENDING = 0.25
# A run is stopped once its chance of contending is below this.
HOPELESS = 0.07
# One new configuration in this many trains in full however it starts. Otherwise the
# study would never learn that slow starters can end well.
AUDIT_PERIOD = 7
# This share of the leader's cost is added to every cost. Without it, configurations
# that cost next to nothing would be run without end, however poor they are.
OVERHEAD = 0.02
