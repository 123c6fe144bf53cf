"""The lowest states of any model, and the domains whose reversal costs least. Neither depends on β."""
