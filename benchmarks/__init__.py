"""Timings of snugfit beside other libraries. See docs/benchmarks.md."""
