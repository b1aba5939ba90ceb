"""A plan as people read it: the call list, the summary and the report."""
