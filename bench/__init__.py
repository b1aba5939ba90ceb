"""Speed, measured as ratios side by side. Run `python -m bench`, or one module such as `bench.rmab`."""
