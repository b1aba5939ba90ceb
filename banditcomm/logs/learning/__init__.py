"""From transitions to a model of every id, and to tests of that model."""
