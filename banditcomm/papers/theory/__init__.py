"""The Bandit Whisperer's lemmas and propositions: a verdict on each, and figures."""
