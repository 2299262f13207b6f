"""Regret on small real learners, which are trained anew for every run."""
