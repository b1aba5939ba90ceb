"""How well the model predicts periods that it has not seen."""

from typing import NamedTuple

import numpy as np

from banditcomm.logs.history import Steps
from banditcomm.logs.shrinkage import Design, estimate, fit, pooled

_SHARE = 0.2
_ENOUGH_IDS = 10  # for a normal interval over ids


class HeldOut(NamedTuple):
    """Mean log loss, in nats, on the latest transitions, after fitting on the earlier ones."""

    transitions: int
    model: float
    pooled: float
    gain_low: float | None  # the 95% interval, over ids, of pooled - model
    gain_high: float | None

    def __str__(self) -> str:
        text = f"Held out, the latest {self.transitions:,} transitions: log loss {self.model:.4f}, against "
        text += f"{self.pooled:.4f} for the pooled model"
        if self.gain_low is None or self.gain_high is None:
            return text + " (too few ids for an interval)."
        verdict = "better" if self.gain_low > 0 else "worse" if self.gain_high < 0 else "no clear difference"
        return text + f" ({verdict}: gain {self.gain_low:.4f} to {self.gain_high:.4f}, 95% interval)."


def hold_out(steps: Steps, design: Design) -> HeldOut | None:
    """Fit on the earlier steps and score the latest fifth. None if all the steps are simultaneous."""
    late = steps.time >= max(np.quantile(steps.time, 1 - _SHARE, method="higher"), steps.time.min() + 1)
    if not late.any():
        return None
    earlier, later = steps.counts(~late), steps.counts(late)
    population = fit(earlier, design)
    model, baseline = (
        -(later * np.log(np.maximum(chances, 1e-300))).sum(axis=(1, 2, 3))
        for chances in (estimate(population, earlier, design), pooled(earlier))
    )
    sizes, total = later.sum(axis=(1, 2, 3)), int(late.sum())
    gain, ids = float((baseline - model).sum() / total), int(np.count_nonzero(sizes))
    margin = (
        1.96 * float(np.linalg.norm(baseline - model - gain * sizes)) / total * (ids / max(ids - 1, 1)) ** 0.5
    )
    low, high = (gain - margin, gain + margin) if ids >= _ENOUGH_IDS else (None, None)
    return HeldOut(total, float(model.sum() / total), float(baseline.sum() / total), low, high)
