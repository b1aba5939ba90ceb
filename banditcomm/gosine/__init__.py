"""GosInE: bandit agents that gossip over a graph."""
