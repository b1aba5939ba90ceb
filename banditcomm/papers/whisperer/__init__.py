"""The Bandit Whisperer's experiments: its figures, its tables and its claims about them."""
