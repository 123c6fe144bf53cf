"""Information bounds and Monte Carlo sweeps for the phase diagrams of spin models."""
