"""The Whisperer paper's chain MDPs and propositions, solved exactly and simulated."""
