"""Results: their stored format, statistics, tables and the look of plots."""
