"""From dated rows to periods, and to the transitions between them."""
