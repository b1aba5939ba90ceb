"""The restless bandits to learn on: the paper's domains, and users' own."""
