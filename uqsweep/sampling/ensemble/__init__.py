"""Averages over samples of disorder, each simulated in several independent copies."""
