"""GosInE (Chawla, Sankararaman, Ganesh and Shakkottai, 2020), its baselines and its successors.

`api` validates and `job` allocates. In `engine`, agents alternate between playing a phase (`stepping`,
`skipping` or `thompson`, by one of the `indices`) and the `exchange` of recommendations.
"""
