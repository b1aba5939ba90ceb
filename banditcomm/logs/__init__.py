"""From a log of states and actions to a budgeted call list."""
