"""Gain against budget, as an SVG that scales with the page. It holds numbers only, and no user's text."""

import math

import numpy as np

from banditcomm.logs.output.summary import Summary

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 440, 270, 62, 22, 22, 44


def _ticks(low: float, high: float) -> np.ndarray:
    """A few round numbers that span the range."""
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = power * next(factor for factor in (1, 2, 5, 10) if factor * power >= (high - low) / 5)
    return np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step


def gain_chart(summary: Summary) -> str:
    """The list's gain and its interval, with random actions' gain today. Empty if there is no estimate."""
    plan, random = summary.gain["plan"], summary.gain["random"]
    if plan is None or random is None:
        return ""
    budgets, gains, lows, highs = np.array(
        [(0, 0, 0, 0), *((each["budget"], *each["gain"]) for each in summary.curve)]
    ).T
    bottom, top = min(lows.min(), random.value), max(highs.max(), random.value)
    if bottom == top or not budgets[-1]:
        return ""
    ticks = _ticks(bottom, top)

    def x(budget: float) -> float:
        return round(_LEFT + budget / budgets[-1] * (_WIDTH - _LEFT - _RIGHT), 1)

    def y(gain: float) -> float:
        return round(_TOP + (ticks[-1] - gain) / (ticks[-1] - ticks[0]) * (_HEIGHT - _TOP - _BOTTOM), 1)

    def points(across: np.ndarray, up: np.ndarray) -> str:
        return " ".join(f"{x(budget)},{y(gain)}" for budget, gain in zip(across, up, strict=True))

    today, floor, parts = x(summary.budget), _HEIGHT - _BOTTOM, []
    for tick in ticks:
        parts.append(f'<path class="{"grid" if tick else "zero"}" d="M{_LEFT},{y(tick)}H{_WIDTH - _RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y(tick) + 4}" text-anchor="end">{tick:,.6g}</text>')
    for budget in np.linspace(0, budgets[-1], 5):
        parts.append(f'<text x="{x(budget)}" y="{floor + 17}" text-anchor="middle">{budget:,.6g}</text>')
    parts += [
        f'<polygon class="band" points="{points(np.r_[budgets, budgets[::-1]], np.r_[lows, highs[::-1]])}"/>',
        f'<polyline class="line" points="{points(budgets, gains)}"/>',
        f'<path class="today" d="M{today},{_TOP}V{floor}"/>',
        f'<text x="{today}" y="{_TOP - 7}" text-anchor="middle">today</text>',
        f'<circle class="plan" cx="{today}" cy="{y(plan.value)}" r="4.5"/>',
        f'<rect class="random" x="{today - 4}" y="{y(random.value) - 4}" width="8" height="8"/>',
        f'<text x="{today}" y="{_HEIGHT - 5}" text-anchor="middle">Budget</text>',
        f'<text transform="translate(12 {(_TOP + floor) / 2}) rotate(-90)" text-anchor="middle">Gain</text>',
    ]
    return (
        f'<figure><svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Expected gain against budget">'
        f"{''.join(parts)}</svg><figcaption>The line is the list's gain at each budget, and the band its 95% "
        "interval. The orange square is what as many random actions would gain today.</figcaption></figure>"
    )
