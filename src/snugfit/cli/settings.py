"""From the options of `snugfit fit` to the library's settings."""

from argparse import Namespace
from dataclasses import fields, replace
from typing import Any

from snugfit.cli.values import UsageError
from snugfit.families.quantile import Quantile
from snugfit.families.tweedie import Tweedie
from snugfit.rows.table import Table
from snugfit.spec.errors import listed
from snugfit.spec.penalties import PENALTIES, Penalty
from snugfit.spec.reading import Reading
from snugfit.spec.request import GradientDescent
from snugfit.spec.validation import Groups, Holdout, TimeOrder
from snugfit.spec.weights import Counts, Sigma

# The settings that each penalty takes. With none named, the first that takes them all is meant.
_TAKES = {
    name: {field.name for field in fields(usual)} if name != "none" else set()
    for name, usual in PENALTIES.items()
}
# A number of folds so large that every group gets its own: leave one group out.
_EACH_GROUP = 2**31


def reading_of(options: Namespace) -> Reading:
    given = {field.name: getattr(options, field.name) for field in fields(Reading)}
    if len(options.names) == 1:
        given["names"] = options.names[0].split(",")
    return Reading(**given)


def keywords_of(options: Namespace) -> dict[str, Any]:
    """The keywords of `fit`, except for `cv`."""
    same = (
        "rule",
        "task",
        "positive",
        "exposure",
        "standardize",
        "intercept",
        "drop",
        "scheduler",
    )
    return {name: getattr(options, name) for name in same} | {
        "degree": "auto" if options.degree is None else options.degree,
        "interactions": _interactions(options),
        "shapes": _shapes(options),
        "reference": dict(options.reference) or None,
        "monotone": _monotone(options),
        "family": _family(options),
        "weights": _weights(options),
        "penalty": _penalties(options),
        "solver": _solver(options),
        "columns": options.columns or None,
        "reading": reading_of(options),
    }


def _interactions(options: Namespace) -> Any:
    if options.interaction and options.interactions is False:
        raise UsageError("--interaction and --no-interactions contradict each other. Give one.")
    return options.interaction or ("auto" if options.interactions is None else options.interactions)


def _shapes(options: Namespace) -> Any:
    """One shape for every numeric column, or a mapping by column."""
    shapes = dict(options.shapes)
    if len(set(options.shapes)) > len(shapes) or (None in shapes and len(shapes) > 1):
        raise UsageError(
            "Give --shapes once for every numeric column, as in --shapes curve, or else once for "
            "each column that you name, as in --shapes hour=cycle:24."
        )
    return shapes.get(None) or shapes or None


def _monotone(options: Namespace) -> dict[str, str]:
    directions = dict(options.monotone)
    if len(set(options.monotone)) > len(directions):
        raise UsageError("--monotone makes one column both rising and falling. Give one direction.")
    return directions


def _family(options: Namespace) -> Any:
    """Return the family. --power implies Tweedie, and --quantile implies Quantile."""
    given = _given(options, "power", "quantile")
    if not given:
        return options.family
    family = Tweedie(options.power) if "power" in given else Quantile(options.quantile)
    if len(given) > 1 or options.family.lower() not in ("auto", family.name):
        raise UsageError(
            "Only --family tweedie takes --power, and only --family quantile takes --quantile."
        )
    return family


def _weights(options: Namespace) -> Any:
    if options.counts is not None:
        return Counts(options.counts)
    return options.weights if options.sigma is None else Sigma(options.sigma)


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) not in (None, [])}


def _flags(names: Any) -> str:
    return listed(f"--{name}" for name in names)


def _penalties(options: Namespace) -> list[Penalty]:
    """Each listed penalty gets those of the given settings that it takes."""
    given = _given(options, "lam", "budget", "mix", "by", "size", "keep", "factors")
    if "factors" in given:
        given["factors"] = dict(given["factors"])
    suited = [name for name, takes in _TAKES.items() if given.keys() <= takes]
    names = options.penalty or suited[:1]
    if unused := given.keys() - set().union(*(_TAKES[name] for name in names)):
        if not suited:
            raise UsageError(f"No penalty takes {_flags(given)} together. Leave one out.")
        raise UsageError(
            f"--penalty {','.join(names)} does not take {_flags(sorted(unused))}. "
            f"Leave that out, or use --penalty {suited[0]}."
        )
    return [
        replace(PENALTIES[name], **{key: given[key] for key in given.keys() & _TAKES[name]})
        for name in names
    ]


def _solver(options: Namespace) -> GradientDescent | None:
    given = _given(options, "rate", "steps")
    if given and options.solver == "exact":
        raise UsageError(f"Only gradient descent takes {_flags(given)}. Leave out --solver exact.")
    return GradientDescent(**given) if given or options.solver == "gradient-descent" else None


def validation_of(options: Namespace, holdout: Table | None) -> Any:
    ways = [*_given(options, "groups", "time", "validate")]
    counted = isinstance(options.cv, int)
    if options.cv != "auto" and ("validate" in ways or ("time" in ways and not counted)):
        ways.append(f"cv {options.cv}")
    if len(ways) > 1:
        raise UsageError(f"{_flags(ways)} are different ways to validate. Give only one.")
    folds = {"folds": options.cv} if counted else {}
    if options.groups is not None:
        return Groups(options.groups, **({"folds": _EACH_GROUP} if options.cv == "loo" else folds))
    if options.time is not None:
        return TimeOrder(options.time or None, **folds)
    return options.cv if holdout is None else Holdout(holdout)
