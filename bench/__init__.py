"""Benchmarks against peers, and simulations of how often intervals and tests are right."""
