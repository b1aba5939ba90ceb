"""What every family shares: compilation, random numbers, the seed runner, results, statistics, style."""
