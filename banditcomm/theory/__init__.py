"""Checks of The Bandit Whisperer's theory: exact solvers, real Q-learning, and a verdict for each claim."""
