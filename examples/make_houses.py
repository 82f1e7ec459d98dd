"""Write houses.csv and new_houses.csv: invented houses, whose prices follow a known rule."""

from pathlib import Path

import numpy as np
import polars as pl

DISTRICTS = {"Centre": 1.35, "Harbour": 1.15, "Hills": 1.0, "Outskirts": 0.75}


def houses(count: int, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    area, age = rng.lognormal(4.6, 0.35, count).round(), rng.integers(0, 110, count)
    district, garden = rng.choice(list(DISTRICTS), count), rng.random(count) < 0.4
    # New houses and old ones both sell for more than those of middle age.
    per_metre = 2600 * np.vectorize(DISTRICTS.get)(district) * (1 + ((age - 60) / 100) ** 2)
    price = (area * per_metre + 22_000 * garden) * rng.lognormal(0, 0.07, count)
    return pl.DataFrame(
        {
            "listing": [f"H{seed}{at:04}" for at in range(count)],
            "area": area.astype(int),
            "age": [None if rng.random() < 0.04 else int(years) for years in age],
            "district": district,
            "garden": np.where(garden, "yes", "no"),
            "price": price.round(-2).astype(int),
        }
    )


if __name__ == "__main__":
    houses(400, seed=1).write_csv(Path(__file__).with_name("houses.csv"))
    houses(5, seed=2).drop("price").write_csv(Path(__file__).with_name("new_houses.csv"))
