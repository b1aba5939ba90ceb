"""The name by which `Result.curve` imports `stats.estimates`."""

from banditcomm.results.stats import estimates

bootstrap_curve = estimates
