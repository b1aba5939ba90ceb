"""What an action and a call list are worth, with intervals that hold."""
