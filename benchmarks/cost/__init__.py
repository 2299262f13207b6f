"""Benchmarks of tuning on learning curves, where runs differ in cost."""
