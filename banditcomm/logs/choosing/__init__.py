"""From the model to today's actions."""
