"""Underfit, good, overfit or no signal, from comparing held-out errors row by row."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from snugfit.diagnosis.probe import Structure
from snugfit.search.designs import family_name, shape_name
from snugfit.search.outcome import Outcome
from snugfit.search.rules import owed_to_luck
from snugfit.spec.errors import listed
from snugfit.spec.spelling import setting_as, spelled
from snugfit.validation.choice import Choice
from snugfit.validation.comparison import Gap, compare
from snugfit.validation.path import Path

# A difference in error below this share is not worth acting on, however certain.
MATERIAL = 0.02
# More rows are worth advising when they could remove this share of the error.
WORTH_MORE_ROWS = 0.05
# Structure in the residuals is ignored below this share of a constant's error.
NEGLIGIBLE = 5e-4
MAX_TIES_CHECKED = 20

_SEARCH = "Leave the degree and the penalty out"


class Verdict(str):
    """Equal to "underfit", "good", "overfit" or "no signal", with its reasons attached."""

    evidence: str
    advice: str

    def __new__(cls, word: str, evidence: str = "", advice: str = "") -> "Verdict":
        verdict = super().__new__(cls, word)
        verdict.evidence, verdict.advice = evidence, advice
        return verdict


class Alternatives(NamedTuple):
    """Other models validated on the same splits. `constant` ignores every input."""

    constant: Choice
    paths: Sequence[Path]
    probe: Callable[[], Structure | None]


def best_of(path: Path, most_dof: float = np.inf) -> Choice | None:
    """The candidate with the least validation error, among those within `most_dof`."""
    found = path.candidates
    errors = np.where((found.dof <= most_dof) & ~np.isnan(found.cv_error), found.cv_error, np.inf)
    return Choice(path, int(errors.argmin())) if np.isfinite(errors.min()) else None


def _luck(choice: Choice) -> float:
    return owed_to_luck(choice.path.problem, choice.cv_error, choice.path.flattery)


def _best(paths: Sequence[Path], most_dof: float = np.inf) -> Choice | None:
    choices = filter(None, (best_of(path, most_dof) for path in paths))
    return min(choices, key=lambda choice: choice.cv_error + _luck(choice), default=None)


def _same_terms(path: Path, other: Path) -> bool:
    """Whether the two differ at most in how strong their penalty is."""
    mine, theirs = path.design, other.design
    alike = mine.width == theirs.width and family_name(mine) == family_name(theirs)
    return alike and path.problem.penalty.unbound.name == other.problem.penalty.unbound.name


def removable_share(outcome: Outcome) -> float:
    """The share of the error that endless rows would remove.

    Training and validation error close in on that limit from either side, about equally.
    """
    if not outcome.cv_error > outcome.problem.negligible_error:
        return 0.0
    return max(1 - outcome.train_error / outcome.cv_error, 0) / 2


def _on_more_rows(outcome: Outcome) -> str:
    share = removable_share(outcome)
    if share < WORTH_MORE_ROWS:
        return "More rows would change little for this model."
    return f"More rows could cut its error by up to about {share:.0%}."


def _described(choice: Choice) -> str:
    path = choice.path
    design, size = path.design, int(path.candidates.size[choice.at])
    if design.degree == 0 or choice.dof < path.problem.family.outputs + 0.05:
        return "a constant"
    shape = shape_name(design)
    if path.problem.penalty.counts_terms:
        return f"{shape} with {size} terms"
    penalised = choice.lam and design.kind != "shapes"
    return f"{shape} with lam {choice.lam:.3g}" if penalised else shape


def _how_much(gap: Gap) -> str:
    if gap.error > 2 * gap.other_error:
        return f"{gap.other_error:.3g} against {gap.error:.3g}"
    certainty = (
        f", {gap.excess / gap.se:.1f} standard errors" if gap.excess > 2 * gap.se > 0 else ""
    )
    return f"{gap.excess / gap.error:.0%} lower{certainty}"


class _Judge:
    """Compares the fitted model with the alternatives, and words the verdict."""

    def __init__(self, outcome: Outcome, alternatives: Alternatives) -> None:
        self.outcome, self.alternatives, self.problem = outcome, alternatives, outcome.problem
        self.paths = [*outcome.paths, *alternatives.paths, alternatives.constant.path]

    def against(self, rival: Choice) -> Gap:
        """The gap to a rival. What picking its terms has flattered it by does not count."""
        gap = compare(self.problem, self.outcome.held_out, rival.held_out)
        luck = max(_luck(rival) - _luck(self.outcome.choice), 0)
        return gap._replace(other_error=gap.other_error + luck)

    def _ordinary(self, gap: Gap) -> float:
        return self.problem.family.ordinary_error(gap.error)

    def clear(self, gap: Gap, least: float = MATERIAL) -> bool:
        """Whether the other model is better by a margin that is both certain and material.

        One exploding row pins the t statistic near 1, so twice the error also counts as certain.
        """
        certain = gap.excess > 2 * gap.se or gap.error > 2 * gap.other_error
        return certain and gap.excess > least * self._ordinary(gap) + self.problem.negligible_error

    def verdict(self) -> Verdict:
        outcome, constant = self.outcome, self.alternatives.constant
        best = _best(self.paths) or constant
        if self._interpolates():
            evidence = (
                "The fit passes through every row, yet refitted without some it misses them by "
                f"{outcome.cv_error**0.5:.3g} (root mean square)."
            )
            return Verdict("overfit", evidence, self._less(_best(self.paths, outcome.dof - 1)))
        own = self.against(constant)
        gains = [Gap(own.other_error, own.error + _luck(outcome.choice), own.se)]
        gains.append(self._gap(constant, best))
        if not any(map(self._shows_signal, gains)) and own.error <= 2 * own.other_error:
            return self._missed(self.alternatives.probe(), own) or self._no_signal()
        if self.clear(gap := self.against(best)):
            if best.train_error >= outcome.train_error:
                return self._overfit(best, gap)
            evidence = (
                f"A richer model, {_described(best)}, has a clearly smaller error on held-out rows "
                f"({_how_much(gap)}): this one misses real structure (high bias)."
            )
            return Verdict("underfit", evidence, self._more(best))
        if simpler := self._far_simpler():
            return self._overfit(simpler, self.against(simpler))
        structure = self.alternatives.probe()
        return self._missed(structure, own) or self._good(probed=structure is not None)

    def _shows_signal(self, gain: Gap) -> bool:
        """Whether a model beats the constant.

        A handful of groups or periods seldom gives two standard errors, so a large gain will do.
        """
        large = self.problem.validation.structured and gain.excess > max(gain.se, gain.error / 3)
        # Two all but equal models differ with a tiny standard error, if only by their rounding.
        rows = gain.excess * self.problem.observations
        return large or (self.clear(gain, least=0) and rows > self.problem.family.noise(gain.error))

    def _far_simpler(self) -> Choice | None:
        """Each needless degree of freedom costs about 1/n of the error. That is known without a
        standard error, so a far simpler model need only come out ahead.
        """
        outcome, problem = self.outcome, self.problem
        if sum(len(path.candidates.lam) for path in outcome.paths) > 1:
            return None  # A search has already weighed its winner against simpler models.
        needless = max(4, 0.4 * outcome.dof, MATERIAL / 2 * problem.rows.count)
        simpler = _best(self.paths, outcome.dof - needless)
        if simpler is None:
            return None
        gap = self.against(simpler)
        return (
            simpler
            if gap.excess > MATERIAL / 4 * self._ordinary(gap) + problem.negligible_error
            else None
        )

    def _interpolates(self) -> bool:
        outcome, problem = self.outcome, self.problem
        saturated = problem.family.reports_squares and outcome.dof > problem.rows.count - 1e-6
        # On wide data the best penalty may be a tiny one, so penalised fits are judged as usual.
        return saturated and not outcome.choice.lam and outcome.cv_error > problem.negligible_error

    def _no_signal(self) -> Verdict:
        return Verdict(
            "no signal",
            "No model that was tried clearly beats a constant on held-out rows.",
            "Do not rely on these coefficients. Look for other columns, or collect more rows if "
            "you expect a weak effect.",
        )

    def _overfit(self, rival: Choice, gap: Gap) -> Verdict:
        evidence = (
            f"A simpler model, {_described(rival)}, has a smaller error on held-out rows "
            f"({_how_much(gap)}): this one follows the noise (high variance)."
        )
        return Verdict("overfit", evidence, self._less(rival))

    def _less(self, rival: Choice | None) -> str:
        """Advice for an overfit model."""
        fewer = "Keep fewer terms" if self.problem.penalty.counts_terms else "Raise the penalty"
        return self._toward(rival, "Add a penalty" if self.problem.penalty.absent else fewer)

    def _more(self, rival: Choice) -> str:
        """Advice for an underfit model."""
        subset = self.problem.penalty.counts_terms
        return self._toward(rival, "Keep more terms" if subset else "Lower the penalty")

    def _toward(self, rival: Choice | None, dial: str) -> str:
        """The least change that was seen to match the rival. `dial` changes only the penalty."""
        own, rows, step = self.outcome.choice.path.design, _on_more_rows(self.outcome), dial
        if rival and not self._is_within_dial(rival):
            design, penalty = rival.path.design, rival.path.problem.penalty
            degree, kind = max(design.degree, 1), family_name(design)
            plain = kind in ("linear", "powers", "interactions") and own.kind != "shapes"
            if not plain or degree == own.degree:
                return f"{_SEARCH}, which tries {shape_name(design)}. {rows}"
            step = f"{'Raise' if degree > own.degree else 'Lower'} the degree to {degree}"
            further = [setting_as("penalty", penalty.name)] * (penalty != self.problem.penalty)
            if kind == "powers" and self.problem.rows.width > 1:
                further.append(setting_as("interactions", False))
            step += f", with {listed(further)}" if further else ""
        return f"{step}. Or {_SEARCH.lower()}, to have them found. {rows}"

    def _is_within_dial(self, rival: Choice) -> bool:
        """Whether this model's own terms and penalty, at another strength, do as well as it."""
        own = self.outcome.choice
        if _same_terms(rival.path, own.path):
            return True
        same = _best([path for path in self.paths if _same_terms(path, own.path)])
        if same is None or self.problem.penalty.absent:
            return False
        return self.clear(self.against(same)) and not self.clear(self._gap(same, rival))

    def _gap(self, plain: Choice, rival: Choice) -> Gap:
        gap = compare(self.problem, plain.held_out, rival.held_out)
        return gap._replace(other_error=gap.other_error + _luck(rival))

    def _missed(self, structure: Structure | None, own: Gap) -> Verdict | None:
        """Underfit, if the residuals hold structure that matters beside the target's own spread."""
        if structure is None or structure.share * own.error <= NEGLIGIBLE * own.other_error:
            return None
        evidence = (
            f"Rows that are alike in {listed(structure.columns, 6)} have alike errors on held-out "
            f"rows: their neighbours predict {structure.share:.0%} of the squared residuals. No "
            "model that was tried follows that structure (high bias)."
        )
        advice = (
            "Add a column that combines those the way that you expect them to act, such as a ratio "
            "or a distance, or compare with a model that has no limit on interactions. If alike "
            "rows are repeats of one subject, say so with "
            f"{spelled('cv=sf.Groups(...)', '--groups')}."
        )
        return Verdict("underfit", evidence, advice)

    def _good(self, probed: bool) -> Verdict:
        evidence = "No simpler or richer model that was tried is clearly better on held-out rows"
        searched = " Nearby rows show no clear pattern left in its errors." * probed
        advice = _on_more_rows(self.outcome)
        return Verdict("good", f"{evidence}.{searched}{self._ties()}", f"Use it. {advice}")

    def _ties(self) -> str:
        """A sentence naming the searched degrees around the chosen one that are as good."""
        paths, degree = self.outcome.paths, self.outcome.degree
        best = _best(self.paths) or self.outcome.choice
        if degree is None:
            return ""
        paths = [path for path in paths if path.design.kind != "shapes"]
        tied = [degree]
        for side in (-1, 1):
            for other in range(degree + side, degree + side * MAX_TIES_CHECKED, side):
                rival = _best([path for path in paths if path.design.degree == other])
                if rival is None or self.clear(self._gap(rival, best)):
                    break
                gap = self.against(rival)
                if (
                    -gap.excess > max(gap.se, MATERIAL * self._ordinary(gap))
                    or gap.other_error > 1.5 * gap.error
                ):
                    break
                tied.append(other)
        if len(tied) == 1:
            return ""
        return (
            f" Degrees {min(tied)} {'to' if len(tied) > 2 else 'and'} {max(tied)} are equally good."
        )


def judge(outcome: Outcome, alternatives: Alternatives, doubted: bool) -> Verdict:
    """The verdict on a validated `outcome`, which is `doubted` if the data drew a warning."""
    verdict = _Judge(outcome, alternatives).verdict()
    if not doubted:
        return verdict
    advice = verdict.advice.removeprefix("Use it. ")
    return Verdict(
        verdict, verdict.evidence, f"First see to the warnings, which may change this. {advice}"
    )
