"""A table with every kind of column that a sum of shapes treats in its own way."""

import numpy as np
import pandas as pd


def rentals(rows=1500, seed=0):
    """The table, and the true effect of `warmth`."""
    rng = np.random.default_rng(seed)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1100, rows), "D")
    hour, warmth = rng.integers(0, 24, rows), rng.uniform(0, 30, rows)
    dock, sunny = rng.integers(0, 5, rows), rng.random(rows) < 0.5
    warm = 6 * np.sin(warmth / 6)
    riders = 3 * np.cos(2 * np.pi * day.day_of_year.to_numpy() / 365) + 2 * (day.day_of_week >= 5)
    riders += warm + dock + 8 * np.exp(-((hour - 8) ** 2) / 6) * sunny + rng.normal(size=rows)
    table = pd.DataFrame(
        {
            "day": day,
            "hour": hour,
            "warmth": warmth,
            "wind": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "dock": np.array(["East", "Harbour", "North", "Park", "West"])[dock],
            "sky": np.where(sunny, "sun", "rain"),
        }
    )
    return table.assign(riders=riders + table.wind.fillna(3)), warm
