"""Intervals and a paired test that hold for few cases."""

from math import comb, sqrt
from typing import NamedTuple

_Z = 1.96  # for 95%
_CHANCE = 0.05


class Interval(NamedTuple):
    """The shares between which a true share lies, with 95% confidence."""

    low: float
    high: float


def wilson_interval(hits: int, cases: int) -> Interval:
    """The interval for a share. Unlike the usual one, it does not shrink to a point at none or all."""
    if not cases:
        return Interval(0, 1)
    middle = hits + _Z**2 / 2
    margin = _Z * sqrt(hits * (cases - hits) / cases + _Z**2 / 4)
    scale = cases + _Z**2
    return Interval(max(0, (middle - margin) / scale), min(1, (middle + margin) / scale))


def is_clearly_worse(lost: int, won: int) -> bool:
    """The exact one-sided sign test, over the cases that only the other caught (`lost`) or only this one (`won`)."""
    tosses = lost + won
    chance: float = sum(comb(tosses, heads) for heads in range(won + 1)) / 2**tosses
    return chance < _CHANCE
