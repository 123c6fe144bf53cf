"""Monte Carlo samplers, and the analysis of their errors."""
