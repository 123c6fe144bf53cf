"""Finite-size scaling of curves, apart from any store or study."""
