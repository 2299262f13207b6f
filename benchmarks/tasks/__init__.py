"""One configuration for several tasks, and a head start from related studies."""
