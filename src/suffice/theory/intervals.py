"""A 95% interval for a share."""

from math import sqrt


def share_interval(mean: float, variance: float, trials: float) -> tuple[float, float]:
    """Wilson's form, which leans away from 0 and 1 and keeps some width there."""
    extra = 1.96**2 / trials
    middle = (mean + extra / 2) / (1 + extra)
    reach = sqrt(1.96**2 * variance + extra**2 / 4) / (1 + extra)
    return max(0.0, min(mean, middle - reach)), min(1.0, max(mean, middle + reach))
