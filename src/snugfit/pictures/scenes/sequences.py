"""Sequences of models from simple to complex, as the degree, the penalty or the size changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from snugfit.diagnosis.bias_variance import is_related
from snugfit.diagnosis.study import Study
from snugfit.model.formula import Formula
from snugfit.pictures.scenes.records import Axis
from snugfit.pictures.scenes.scales import lam_axis, whole_axis
from snugfit.search.designs import family_name
from snugfit.search.outcome import Outcome
from snugfit.search.rules import choose
from snugfit.solvers.descent.path import DescentPath
from snugfit.spec.arrays import Floats
from snugfit.spec.caching import cached_property
from snugfit.spec.errors import SnugfitError, listed
from snugfit.spec.request import MAX_DEGREE
from snugfit.spec.words import counted, rounded
from snugfit.validation.choice import Choice
from snugfit.validation.path import Path

# By the number of inputs: the degrees drawn around a fixed one reach at least the first of these
# numbers, and go past the fixed degree by the second.
DEGREES_SHOWN = {1: (9, 3), 2: (4, 2)}
# With more inputs than this, even their squares and products are too many to fit for a picture.
MOST_SQUARED_INPUTS = 20


def candidate_values(choices: Sequence[Choice], name: str) -> Floats:
    """The field of `Candidates` with this name, for each of the choices."""
    return np.array([getattr(path.candidates, name)[at] for path, at in choices], dtype=float)


def described(choice: Choice) -> str:
    """A candidate's settings in words, as in "degree 3, lam 0.1"."""
    path, design = choice.path, choice.path.design
    if design.kind == "shapes":
        return f"shapes, lam {rounded(choice.lam)}"
    family, found_itself = family_name(design), design.polynomial.variables.bounds is not None
    extras = ["logs"] * ("logs" in family) + ["products"] * ("interactions" in family)
    words = [
        f"degree {design.degree}" + f" ({', '.join(extras)})" * (found_itself and bool(extras))
    ]
    if path.problem.penalty.counts_terms:
        words.append(counted(int(path.candidates.size[choice.at]), "term"))
    elif path.problem.penalty.shrinks:
        words.append(f"lam {rounded(choice.lam)}")
    return ", ".join(words)


def model_name(outcome: Outcome) -> str:
    return described(outcome.choice)


def simplest_first(path: Path, like: int = 0) -> list[Choice]:
    """A path's candidates in order of complexity.

    Of an elastic net's, only those with the same mix as the candidate at index `like`.
    """
    return [Choice(path, at) for at in path.candidates.simplest_first(like)]


@dataclass(frozen=True)
class ModelSequence:
    """Models from simple to complex that differ in one setting.

    setting : "degree", "lam" or "size".
    own : the index of the fitted model among `models`.
    """

    setting: str
    models: Sequence[Choice]
    own: int

    @cached_property
    def values(self) -> Floats:
        if self.setting == "degree":
            return np.array([path.design.degree for path, _ in self.models], dtype=float)
        return candidate_values(self.models, self.setting)

    @cached_property
    def scale(self) -> tuple[Axis, Floats]:
        """The axis for the setting, and each model's position on it."""
        if self.setting == "lam":
            return lam_axis(self.values)
        label = "degree" if self.setting == "degree" else "size (number of terms)"
        return whole_axis(label, self.values), self.values

    def thinned(self, most: int) -> list[int]:
        """The indices of at most this many models, evenly spread, the fitted one among them."""
        places = np.unique(np.linspace(0, len(self.models) - 1, most).round().astype(int))
        if self.own not in places:
            places[1 + np.abs(places[1:-1] - self.own).argmin()] = self.own
        return places.tolist()

    def coefs(self, places: Sequence[int]) -> list[Floats]:
        """These models' coefficients. A path gives all at once much faster than one by one."""
        models = [self.models[at] for at in places]
        if self.setting == "degree":
            return [path.coef(at) for path, at in models]
        every = {path: path.coefs() for path in {path for path, _ in models}}
        return [every[path][at] for path, at in models]

    def formulas(self, places: Sequence[int]) -> list[Formula]:
        pairs = zip(places, self.coefs(places), strict=True)
        return [Formula.of(self.models[at].path.design.basis, coef) for at, coef in pairs]


class ModelSequences:
    """The sequences that pass through a study's model, one for each setting.

    For a setting that the user fixed, the neighbouring models are fitted when first asked for.

    stride : a sum of shapes is refitted at only every so many of its usual values of lam.
    """

    def __init__(self, study: Study, stride: int = 1) -> None:
        self.study, self.request, self.stride = study, study.request, stride
        self.penalty_setting = self.request.penalty.dial
        self._made: dict[str, ModelSequence] = {}

    @cached_property
    def own(self) -> Choice:
        """The fitted model or, after gradient descent, the exact fit that it approaches."""
        choice = self.study.dial(self.stride) or self.study.validated.choice
        return choice.path.exact if isinstance(choice.path, DescentPath) else choice

    @cached_property
    def searched(self) -> list[str]:
        """The settings that the fit itself chose."""
        if self.study.model.degree is None:
            return [self.penalty_setting]
        several = len({path.design.degree for path in self._related(self.study.outcome.paths)}) > 1
        penalties = not self.request.fixed and len(simplest_first(*self.own)) > 1
        return ["degree"] * several + [self.penalty_setting] * penalties

    def _related(self, paths: Sequence[Path]) -> list[Path]:
        """The search tries several kinds of terms, and a curve over the degree keeps to one."""
        if self.request.degrees is not None:
            return list(paths)
        return [path for path in paths if is_related(path, self.own.path)]

    @cached_property
    def settings(self) -> list[str]:
        """The settings that a picture can vary, the most informative first."""
        request, searched = self.request, self.searched
        possible = [*searched]
        if request.degrees is not None:
            possible += ["degree"] * (len(self._other_degrees) > 1)
            possible += [self.penalty_setting] * (self.own.path.design.width > 1)
        curves = self.study.data.rows.width == 1
        if request.degrees is None:
            first = "degree" if curves else self.penalty_setting
        elif searched:
            first = searched[0]
        else:
            plain = request.penalty.absent and self.study.data.rows.width <= 2
            first = "degree" if plain else self.penalty_setting
        return sorted(set(possible), key=lambda setting: (setting != first, setting))

    def over(self, setting: str | None, others: Sequence[str] = ()) -> ModelSequence:
        """The sequence over this setting, or over the first of `settings`.

        A refusal lists the choices, along with the `others` that the caller can show.
        """
        setting = next(iter(self.settings), "degree") if setting is None else setting
        if isinstance(setting, str) and setting == "lam" and self.penalty_setting == "size":
            setting = "size"
        if not isinstance(setting, str) or setting not in self.settings:
            choices = listed(map(repr, [*self.settings, *others]))
            remedy = f"It can be shown over {choices}." if choices else "Give a list of degrees."
            raise SnugfitError(f"This model cannot be shown over {setting!r:.60}. {remedy}")
        if setting not in self._made:
            self._made[setting] = self._degrees() if setting == "degree" else self._penalties()
        return self._made[setting]

    @cached_property
    def _other_degrees(self) -> tuple[int, ...]:
        """The degrees to fit around a fixed one, for a picture. It may be that none suit."""
        own, rows, penalty = self.study.model.degree, self.study.data.rows, self.request.penalty
        if own is None or penalty.counts_terms or isinstance(penalty.factors, tuple):
            return ()
        if self.request.monotone:
            return ()
        # A constant leaves its categories as indices, on which no other degree can be drawn.
        if self.study.data.encoding.indicator.all() or self.study.data.indicators:
            return ()
        least, past = DEGREES_SHOWN.get(rows.width, (2 * (rows.width <= MOST_SQUARED_INPUTS), 0))
        top = min(max(least, own + past), max(own, rows.count - 1), MAX_DEGREE)
        return tuple(range(min(own, 1), top + 1))

    def _degrees(self) -> ModelSequence:
        """Each degree at its best penalty."""
        own, paths = self.own, self._related(self.study.validated.paths)
        if "degree" not in self.searched:
            again = replace(self.request, degrees=self._other_degrees, solver=None)
            paths = list(self.study.search(again).paths)
        models = []
        for degree in sorted({path.design.degree for path in paths}):
            alike = [path for path in paths if path.design.degree == degree]
            mine = degree == own.path.design.degree
            models.append(own if mine else choose(alike[0].problem, alike))
        return ModelSequence("degree", models, models.index(own))

    def _penalties(self) -> ModelSequence:
        """The fitted model's terms at each lam or size, which are fitted now if it was fixed."""
        own, setting = self.own, self.penalty_setting
        if setting in self.searched:
            models = simplest_first(*own)
            return ModelSequence(setting, models, models.index(own))
        penalty = self.request.penalty
        again = replace(
            self.request,
            degrees=(own.path.design.degree,),
            penalty=penalty.unbound,
            standardize=self.request.standardize or penalty.absent,
            solver=None,
        )
        value = candidate_values([own], setting)[0]
        others = simplest_first(self.study.search(again).paths[0])
        pairs = list(zip(others, candidate_values(others, setting), strict=True))
        simpler = [model for model, v in pairs if (v > value if setting == "lam" else v < value)]
        richer = [model for model, v in pairs[len(simpler) :] if v != value]
        return ModelSequence(setting, [*simpler, own, *richer], len(simpler))
