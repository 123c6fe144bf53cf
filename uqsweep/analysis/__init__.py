"""Answers from stored results. Nothing here computes a point."""
