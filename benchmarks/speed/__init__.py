"""The time of each operation, beside peers timed in the same run on one thread."""
