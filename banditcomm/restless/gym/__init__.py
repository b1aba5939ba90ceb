"""Restless bandits as Gymnasium environments, which need the `gym` extra."""
