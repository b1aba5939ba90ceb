"""The Bandit Whisperer: restless bandits with noisy rewards and communication."""
