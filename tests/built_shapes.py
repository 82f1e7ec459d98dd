"""Sums of shapes put together from blocks, with every kind of axis, and rows to try them on."""

import datetime

import numpy as np

import snugfit as sf
from snugfit.columns.encoding import Encoding
from snugfit.columns.sources import Level, Source, level_key
from snugfit.families import family_for, stored_family
from snugfit.model.formula import Formula, Part
from snugfit.rows.table import Column
from snugfit.terms.polynomial.basis import Polynomial
from snugfit.terms.polynomial.variables import Variables
from snugfit.terms.shapes.axis import Axis
from snugfit.terms.shapes.table import Table
from snugfit.terms.tails import Tails

START = datetime.datetime(2023, 11, 20)
CITIES = ["Oslo", "New York", "Malmö", "007", "=2*3", "O'Neil\"; --", "a*?~"]


def category(name, position, labels, kind="text", **options):
    levels = tuple(Level(str(v), (level_key(v),), 1 / len(labels)) for v in labels)
    return Source(Column(name, kind), position, levels=levels, indexed=True, **options)


def model_of(sources, blocks, rng, classes=None, family=None, width=None):
    """The blocks with random values, after a constant."""
    encoding = Encoding(width or len(sources), tuple(sources))
    family = stored_family(family, {}) if family else family_for(len(classes or ()))
    constant = Polynomial(Variables(np.zeros(len(encoding.inputs))), ())
    parts = [
        Part(block, rng.normal(0, 0.3, (family.outputs, block.width)).round(5))
        for block in [constant, *blocks]
    ]
    labels = classes and np.array(classes)
    return sf.Model(encoding, Formula(tuple(parts)), "y", labels, None, "ridge", 1.0, family=family)


def every_axis(rng, **options):
    origin = START.replace(tzinfo=datetime.UTC).timestamp()
    sources = [
        Source(Column("area", "number"), 0, fill=80.0),
        Source(Column("age\n*/ --", "number"), 1, fill=40.0, gap_label="missing"),
        category("city", 2, CITIES, gap_label="missing"),
        category("garden", 3, [False, True], "boolean"),
        Source(Column("sold", "date"), 4, 9.5, origin, 86_400.0, gap_label="missing"),
        Source(Column("at", "time"), 5, fill=12.0, unit=3600.0),
        Source(Column("rooms", "number"), 6, fill=2.5),
        Source(Column("angle", "number"), 7, fill=0.0),
    ]
    area, age = Axis(0, np.geomspace(20, 300, 9)), Axis(1, np.array([20, 35, 50.5, 60]), gap=2)
    city, garden = Axis(3, np.arange(-1.0, 7), True), Axis(4, np.arange(2.0), True)
    weekday = Axis(5, np.arange(7.0), True, 6, 7.0, part="weekday")
    season = Axis(5, np.linspace(0, 365.2425, 5), False, 6, 365.2425, phase=323.4, part="season")
    hour = Axis(5, np.arange(0, 25.0, 6), False, 6, 24.0, 24.0, part="hour")
    rooms = Axis(8, np.array([1, 1.5, 2, 4]), True)
    angle = Axis(9, np.array([0, 90, 200, 360.0]), period=360.0)
    mains = [Axis(0, np.geomspace(20, 300, 256)), age, city, garden, weekday, season, hour, rooms]
    mains += [angle, Axis(7, np.arange(0, 25.0, 8), period=24.0), Axis(8, np.array([1.0, 4]))]
    mains += [Axis(5, np.array([0, 300.0]), gap=6), Axis(1, np.array([40.0]), gap=2)]
    # The last of the pairs knows only some of the levels.
    pairs = [(area, age), (city, area), (garden, city), (hour, weekday)]
    pairs += [(Axis(3, np.array([0.0, 2]), True), rooms)]
    triples = [
        (area, age, angle),
        (city, garden, hour),
        (rooms, weekday, city),
        (age, area, garden),
    ]
    tables = [Table(axes) for axes in [*zip(mains), *pairs, *triples]]
    tails = [Tails(0, 20.0, 300.0, 50.0), Tails(8, 1.0, 4.0)]
    return model_of(sources, [*tables, *tails], rng, **options), _rows(rng, sources[1].column.name)


def _rows(rng, age, count=60):
    """They lie on knots, between them and beyond them, and hold gaps and unknown levels."""

    def some(values):
        return [values[at] for at in rng.permutation(np.arange(count) % len(values))]

    moments = [START + datetime.timedelta(hours=int(h)) for h in rng.integers(-9e3, 9e3, 20)]
    midnights = [START + datetime.timedelta(days=day) for day in range(-3, 5)]
    return {
        "area": some([20.0, 300.0, -90.0, 1e4, *rng.uniform(0, 400, 30).tolist()]),
        age: some([None, 20.0, 60.0, 50.5, *rng.uniform(10, 70, 9).tolist()]),
        "city": some([*CITIES, " OSLO", "new \t york", "MALMÖ\xa0", "7", "abc~", None, "N/A"]),
        "garden": some([True, False, None]),
        "sold": some([None, *moments, *midnights]),
        "at": some([datetime.time(*map(int, rng.integers(24, size=3))) for _ in range(20)]),
        "rooms": some([1.0, 1.5, 2.0, 4.0, 3.0, 0.0, 9.0]),
        "angle": some([0.0, 360.0, -45.0, 725.5, *rng.uniform(0, 360, 9).tolist()]),
    }


def large(rng, curves=52, pairs=8, knots=33, levels=3000):
    """More curves than one join reads, pairs of full size, and a category of many levels."""
    labels = [f"shop {at}" for at in range(levels)]
    sources = [Source(Column(f"x{at}", "number"), at, fill=0.0) for at in range(curves)]
    sources.append(category("shop", curves, labels))
    axes = [Axis(at, np.sort(rng.normal(size=knots)).round(6)) for at in range(curves)]
    shop = Axis(curves, np.arange(float(levels)), True)
    shapes = [*zip(axes), (shop,), *((axes[at], axes[at + 1]) for at in range(pairs))]
    shapes.append((Axis(0, np.array([-1, 0, 1.0])), shop))
    rows = {f"x{at}": rng.normal(size=6).tolist() for at in range(curves)}
    rows["shop"] = [labels[0], labels[-1], *rng.choice(labels, 3).tolist(), "unseen"]
    return model_of(sources, list(map(Table, shapes)), rng), rows
