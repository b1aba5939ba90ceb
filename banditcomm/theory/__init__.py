"""Tools for The Bandit Whisperer's theory: its chains, exact solvers, and Q-learning on finite MDPs."""
