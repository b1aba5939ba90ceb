"""Planning with a known model: the knapsack, Whittle indices and the Lagrangian relaxation."""
