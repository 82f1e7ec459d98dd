"""Seeded models of every kind, each with new rows, for the tests of saving and exporting."""

import datetime
import functools
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, NamedTuple

import built_shapes
import numpy as np

import snugfit as sf

HOSTILE_NAMES = [
    'a"); DROP TABLE data; --',
    "*/ #include <nothing> ??/",
    "=1+1",
    "'''\"\"\"\nraise SystemExit\\",
    "$a_b^$ \\input{x} 100% größe",
    "sf_x_1_1",
]
HOSTILE_LEVELS = ["O'Neil\"; --", "a*?~", "=2*3", "%s\\n??/", "Straße Ölweg", "ΟΔΟΣ", "x" * 300]


class Case(NamedTuple):
    model: sf.Model
    rows: dict[str, list[Any]]


def _table(rng, count, new=False):
    """Numbers, a skewed one, gaps, categories, a boolean, dates and times."""
    wider = 1.6 if new else 1
    cities = ["Oslo", "New York", "Malmö", "Lima"]
    if new:
        cities += ["  OSLO ", "new \t  york", "MALMÖ\xa0", "Paris", None, "N/A"]
    shops = [f"rare {at}" for at in range(12)] + ["north", "south", None] * 30
    start = datetime.datetime(2023, 11, 20)
    return {
        "area": (rng.lognormal(4, 0.9 * wider, count) - 5 * new).tolist(),
        "age": [None if rng.random() < 0.1 else rng.normal(40, 10 * wider) for _ in range(count)],
        "city": [cities[at] for at in rng.integers(len(cities), size=count)],
        "shop": [shops[at] for at in rng.integers(len(shops), size=count)],
        "garden": (rng.random(count) < 0.4).tolist(),
        "sold": [start + datetime.timedelta(hours=int(h)) for h in rng.integers(9000, size=count)],
        "at": [datetime.time(*map(int, rng.integers(24, size=3))) for _ in range(count)],
    }


def _signal(table, rng):
    age = np.array([40 if age is None else age for age in table["age"]])
    oslo, area = np.array(table["city"]) == "Oslo", np.log(table["area"])
    days = np.array([day.toordinal() for day in table["sold"]]) - 738_900
    signal = 2 * area + ((age - 40) / 10) ** 2 + oslo * area + days / 100 + table["garden"]
    return signal + rng.normal(0, 0.3, len(age))


def _from_table(rng, target, **options):
    table = _table(rng, 300)
    return sf.fit(table, target(_signal(table, rng)), **options), _table(rng, 40, new=True)


def _from_array(X, y, new, **options):
    return sf.fit(X, y, **options), {f"x{at}": v.tolist() for at, v in enumerate(new.T)}


def _hostile(rng):
    table = {name: rng.normal(size=210).tolist() for name in HOSTILE_NAMES[1:]}
    table[HOSTILE_NAMES[0]] = HOSTILE_LEVELS * 30
    y = rng.choice(HOSTILE_LEVELS[:4], 210)
    fit = sf.fit({**table, "*/ y\n'": y}, "*/ y\n'", degree=1, penalty=sf.Ridge(1))
    rows = {name: values[:14] for name, values in table.items()}
    rows[HOSTILE_NAMES[0]] = HOSTILE_LEVELS + [level.upper() for level in HOSTILE_LEVELS[:6]]
    rows[HOSTILE_NAMES[0]].append("abc~")
    return fit, rows


def _marked(rng):
    table = {"x": rng.normal(size=90).round(2), "zip": rng.integers(1, 4, 90) * 1.0}
    table["x"][::9] = -200
    reading = sf.Reading(missing=["-200"], categories=["zip"])
    fit = sf.fit(table, rng.normal(size=90), degree=1, penalty=None, reading=reading)
    return fit, {"x": [0.5, -200.0, None, 1.0], "zip": [1.0, 2.0, 3.0, 7.0]}


def _other_scripts(rng):
    """The column's name has no ASCII letter to name a variable by, and its spaces are wide."""
    levels = ["東京\u3000都", "1\u202f000 m\u2009a", "Lima"]
    fit = sf.fit({"город": levels * 30}, np.tile([1, 5, 9], 30) + rng.normal(size=90), degree=1)
    return fit, {"город": [*levels, "Lima\u3000"]}


def _of_family(rng, family, target, exposed=False):
    table, new = _table(rng, 300), _table(rng, 40, new=True)
    y, options = target(_signal(table, rng) / 4 - 2), {"family": family}
    if exposed:
        options["exposure"] = "years"
        for rows in table, new:
            rows["years"] = rng.uniform(0.5, 2, len(rows["area"])).tolist()
    return sf.fit(table, y, **options), new


def _timed(rng):
    """Durations, and dates that are written as numbers."""
    waits = [datetime.timedelta(seconds=int(v)) for v in rng.integers(200_000, size=40)]
    table = {"wait": waits, "day": (20240101 + rng.integers(28, size=40)).tolist()}
    table["wait"][-1] = table["day"][-2] = None
    fit = sf.fit(table, rng.normal(size=40), degree=1, penalty=None)
    return fit, {"wait": [*waits[:4], None], "day": [20240229, 20231231, None, 20240105, 20240101]}


def _minus_square(x):
    """Exactly -x^2, so that the formula starts with a bare minus sign."""
    model = sf.fit(x, -(x[:, 0] ** 2), degree=2, penalty=None, intercept=False).model
    part = replace(model.formula.parts[0], coef=np.array([[0, 0, -1.0]]), remainder=None)
    model = replace(model, formula=replace(model.formula, parts=(part,)))
    return SimpleNamespace(model=model), {"x0": [0.5, -2.0]}


def _many_levels(rng):
    levels = [f"a long name for level number {at}" for at in range(450)]
    table = {name: rng.permutation(levels).tolist() for name in "abcde"}
    options = {"columns": list(table), "weights": np.full(450, 9), "degree": 1}
    fit = sf.fit(table, rng.normal(size=450), penalty=sf.Ridge(1), **options)
    return fit, {name: [*values[:5], "unseen"] for name, values in table.items()}


BUILT = {
    "shapes": built_shapes.every_axis,
    "shapes, log link": functools.partial(built_shapes.every_axis, family="poisson"),
    "shapes, two classes": functools.partial(built_shapes.every_axis, classes=["no", "yes"]),
    "shapes, three classes": functools.partial(built_shapes.every_axis, classes=["a", "b", "c"]),
    "large shapes": built_shapes.large,
}


@functools.cache
def case(name):
    rng = np.random.default_rng(7)
    if name in BUILT:
        return Case(*BUILT[name](rng))
    x, X = np.linspace(-1, 1, 60)[:, None], rng.normal(3, 1, size=(200, 44))
    wave = np.sin(6 * x[:, 0]) + rng.normal(0, 0.1, 60)
    thirds = np.array(["high", "low", "mid"])
    fit, rows = {
        "line": lambda: _from_array(x, 3 + 2 * x[:, 0], 2 * x[::9], degree=1, penalty=None),
        "constant": lambda: _from_array(x, wave, x[::9], degree=0),
        "degree 29": lambda: _from_array(x, wave, 0.99 * x[::3], degree=29, penalty=None),
        "years": lambda: _from_array(2000 + 9 * x, wave, 2000 + 10 * x, degree=5, penalty=None),
        "timestamps": lambda: _from_array(1.7e9 + 50 * x, wave, 1.7e9 + 49 * x, degree=1),
        "1,034 terms": lambda: _from_array(
            X, X[:, 0] * X[:, 1], X[:6] + 0.1, degree=2, penalty=sf.Ridge(1)
        ),
        "default": lambda: _from_table(rng, lambda y: y),
        "two classes": lambda: _from_table(rng, lambda y: y > np.median(y)),
        "three classes": lambda: _from_table(
            rng, lambda y: thirds[np.digitize(y, [9, 12])], degree=2, penalty=sf.Ridge(0.1)
        ),
        "sparse": lambda: _from_table(rng, lambda y: y, degree=2, penalty=sf.Lasso(20)),
        "huge log odds": lambda: _from_array(
            x, (x[:, 0] > 0) * 1, 1e4 * x[::9], degree=1, penalty=sf.Ridge(0.1)
        ),
        "counts": lambda: _of_family(rng, "poisson", lambda s: rng.poisson(np.exp(s)), True),
        "shares": lambda: _of_family(rng, "share", lambda s: 1 / (1 + np.exp(-s))),
        "timed": lambda: _timed(rng),
        "hostile": lambda: _hostile(rng),
        "other scripts": lambda: _other_scripts(rng),
        "minus square": lambda: _minus_square(x),
        "markers": lambda: _marked(rng),
        "many levels": lambda: _many_levels(rng),
    }[name]()
    return Case(fit.model, rows)


CASES = [
    *("line", "constant", "degree 29", "years", "timestamps", "1,034 terms", "default"),
    *("two classes", "three classes", "huge log odds", "hostile", "markers", "many levels"),
    *("sparse", "other scripts", "minus square", "counts", "shares", "timed"),
    *BUILT,
]
