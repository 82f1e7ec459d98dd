"""The verdict on a model: underfit, good, overfit or no signal.

It compares the model's held-out errors, row by row, with those of rival models on the same splits.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from snugfit.diagnosis.probe import Structure
from snugfit.search.designs import family_name, shape_name
from snugfit.search.outcome import Outcome
from snugfit.search.rules import owed_to_luck
from snugfit.spec.errors import listed
from snugfit.spec.penalties import Ridge
from snugfit.spec.request import Request
from snugfit.spec.spelling import setting_as, spelled
from snugfit.validation.choice import Choice
from snugfit.validation.comparison import Gap, compare
from snugfit.validation.path import Path

# A difference in error below this share is not worth acting on, however certain.
MATERIAL = 0.02
# More rows are worth advising when they could remove this share of the error.
WORTH_MORE_ROWS = 0.05
# Beyond this share the training error is under a third of the validation error, and the limit that
# they head for may lie anywhere between them.
MAX_STATED_SHARE = 1 / 3
# Structure in the residuals is ignored below this share of a constant's error.
NEGLIGIBLE = 5e-4
MAX_TIES_CHECKED = 20
# On pure noise, a model seldom beats the constant by this many rows' worth of error.
SIGNAL_ROWS = 10
# The kinds of terms that a user can ask for by giving a degree.
PLAIN_KINDS = "linear", "powers", "interactions"

USE_IT = "Use it. "
NO_SIGNAL_ADVICE = (
    "Do not rely on these coefficients. Look for other columns, or collect more rows if you expect "
    "a weak effect."
)
SEE_WARNINGS = "First see to the warnings, which may change this."


class Verdict(str):
    """Equal to "underfit", "good", "overfit" or "no signal", with its reasons attached."""

    evidence: str
    advice: str

    def __new__(cls, word: str, evidence: str = "", advice: str = "") -> "Verdict":
        verdict = super().__new__(cls, word)
        verdict.evidence, verdict.advice = evidence, advice
        return verdict

    def advising_first(self, words: str) -> "Verdict":
        """The same verdict with a caveat before its advice, which then does not say "Use it"."""
        return Verdict(self, self.evidence, f"{words} {self.advice.removeprefix(USE_IT)}")


def no_signal(evidence: str) -> Verdict:
    return Verdict("no signal", evidence, NO_SIGNAL_ADVICE)


class Alternatives(NamedTuple):
    """What a model is judged against, all validated on the same splits as the model.

    constant : the model that ignores every input.
    paths : simpler and richer rivals.
    probe : looks for a pattern that is left in the held-out residuals.
    """

    constant: Choice
    paths: Sequence[Path]
    probe: Callable[[], Structure | None]


def best_of(path: Path, most_dof: float = np.inf) -> Choice | None:
    """The candidate with the least validation error, among those within `most_dof`."""
    found = path.candidates
    errors = np.where((found.dof <= most_dof) & ~np.isnan(found.cv_error), found.cv_error, np.inf)
    return Choice(path, int(errors.argmin())) if np.isfinite(errors.min()) else None


def _luck(choice: Choice) -> float:
    """How far its validation error is too low because its terms were picked on the same rows."""
    return owed_to_luck(choice.path.problem, choice.cv_error, choice.path.selection_bias)


def _best(paths: Sequence[Path], most_dof: float = np.inf) -> Choice | None:
    choices = filter(None, (best_of(path, most_dof) for path in paths))
    return min(choices, key=lambda choice: choice.cv_error + _luck(choice), default=None)


def _same_terms(path: Path, other: Path) -> bool:
    """Whether the two differ at most in how strong their penalty is."""
    mine, theirs = path.design, other.design
    alike = mine.width == theirs.width and family_name(mine) == family_name(theirs)
    return alike and path.problem.penalty.unbound.name == other.problem.penalty.unbound.name


def removable_share(outcome: Outcome) -> float:
    """The share of the validation error that unlimited rows would remove.

    As rows are added, the training error rises and the validation error falls toward the same
    limit, at about the same rate. So that limit lies about halfway between them.
    """
    if not outcome.cv_error > outcome.problem.negligible_error:
        return 0.0
    return max(1 - outcome.train_error / outcome.cv_error, 0) / 2


def _on_more_rows(outcome: Outcome) -> str:
    share = removable_share(outcome)
    if share < WORTH_MORE_ROWS:
        return "More rows would change little for this model."
    if share > MAX_STATED_SHARE:
        return "More rows would help, since its training error is far below its validation error."
    return f"More rows could cut its {outcome.family.error_name} by up to about {share:.0%}."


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
    if not gap.other_error > 0.01 * gap.error:
        return "over 99% lower"
    words = f"{gap.excess / gap.error:.0%} lower"
    if gap.excess > 2 * gap.se > 0:
        words += f", by {gap.excess / gap.se:.1f} standard errors"
    return words


def _leave_settings_out(request: Request) -> str:
    """The advice to run the default search, which names the settings that stand in its way.

    It is empty if none does.
    """
    shapes = request.shapes
    given = {
        "the degree": request.degrees is not None,
        "the shapes": bool(shapes and (shapes.numbers or shapes.by_column)),
        "the interactions": request.interactions is False
        or bool(shapes and shapes.interactions is not None),
        "the penalty": request.penalty != Ridge(),
        "the rule": request.rule != "auto",
    }
    names = [name for name in given if given[name]]
    return f"leave {listed(names)} out" if names else ""


class _Judge:
    """Compares the fitted model with the alternatives, and words the verdict."""

    def __init__(self, outcome: Outcome, request: Request, alternatives: Alternatives) -> None:
        self.outcome, self.alternatives, self.problem = outcome, alternatives, outcome.problem
        self.request = request
        self.paths = [*outcome.paths, *alternatives.paths, alternatives.constant.path]

    def against(self, rival: Choice) -> Gap:
        """The gap from this model to a rival, which gets no credit for its greater luck."""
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
        """Whether a model beats the constant by more than chance.

        Two paired standard errors are a high bar: a single slope needs a t statistic of about 4.4
        to reach them. So one is enough if the gain is also large.
        """
        problem = self.problem
        total, noise = gain.excess * problem.observations, problem.family.noise
        if problem.validation.structured:
            large = gain.excess > gain.error / 3
        else:
            large = not problem.validation.holdout and total > SIGNAL_ROWS * noise(gain.other_error)
        # Two all but equal models differ with a tiny standard error, if only by their rounding.
        certain = self.clear(gain, least=0) and total > noise(gain.error)
        return certain or (large and gain.excess > gain.se)

    def _far_simpler(self) -> Choice | None:
        """A rival with far fewer degrees of freedom that beats a fixed model, if there is one.

        On n rows, each needless degree of freedom raises the error by about 1/n. That follows from
        theory, so the rival need not be ahead by two standard errors.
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
        """Whether an unpenalised fit passes through every row, yet misses held-out ones."""
        outcome, problem = self.outcome, self.problem
        saturated = problem.family.reports_squares and outcome.dof > problem.rows.count - 1e-6
        # On wide data the best penalty may be a tiny one, so penalised fits are judged as usual.
        return saturated and not outcome.choice.lam and outcome.cv_error > problem.negligible_error

    def _no_signal(self) -> Verdict:
        return no_signal("No model that was tried clearly beats a constant on held-out rows.")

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

    def _toward(self, rival: Choice | None, step: str) -> str:
        """Advise the least change that was seen to match the rival.

        step : the advice to give if changing the penalty's strength is enough.
        """
        own, rows = self.outcome.choice.path.design, _on_more_rows(self.outcome)
        search = _leave_settings_out(self.request)
        if not search:
            return (
                "The search passed over that model, because its gain was not certain enough. Test "
                f"this one on further rows before you rely on it. {rows}"
            )
        if rival and not self._penalty_suffices(rival):
            rival = self._other_degree(rival) or rival
            design, penalty = rival.path.design, rival.path.problem.penalty
            degree, kind = max(design.degree, 1), family_name(design)
            plain = kind in PLAIN_KINDS and own.kind != "shapes"
            if not plain or degree == own.degree:
                if design.degree == 0:
                    return NO_SIGNAL_ADVICE
                other = "another" if own.kind == design.kind == "shapes" else "a"
                found = shape_name(design).replace("a sum", f"{other} sum")
                return f"{search.capitalize()}, so that the search can choose {found}. {rows}"
            step = f"{'Raise' if degree > own.degree else 'Lower'} the degree to {degree}"
            further = [setting_as("penalty", penalty.name)] * (penalty != self.problem.penalty)
            if kind == "powers" and self.problem.rows.width > 1:
                further.append(setting_as("interactions", False))
            elif kind == "interactions" and self.request.interactions is False:
                further.append(setting_as("interactions", True))
            step += f", with {listed(further)}" if further else ""
        return f"{step}. Or {search}, and let the search choose. {rows}"

    def _other_degree(self, rival: Choice) -> Choice | None:
        """A plain polynomial that does about as well as a rival of another kind, if there is one.

        Its degree must lie on the rival's side of this model's, so that the advice suits the
        verdict.
        """
        outcome = self.outcome
        if outcome.degree is None or family_name(rival.path.design) in PLAIN_KINDS:
            return None
        side = 1 if rival.train_error < outcome.train_error else -1
        paths = [path for path in self.paths if family_name(path.design) in PLAIN_KINDS]
        best = _best([path for path in paths if side * (path.design.degree - outcome.degree) > 0])
        if best is None or self.clear(self._gap(best, rival)):
            return None
        # It must make up most of the way to the rival.
        return best if self.against(best).excess > self.against(rival).excess / 2 else None

    def _penalty_suffices(self, rival: Choice) -> bool:
        """Whether this model's own terms and penalty, at another strength, do as well as it."""
        own = self.outcome.choice
        if _same_terms(rival.path, own.path):
            return True
        same = _best([path for path in self.paths if _same_terms(path, own.path)])
        if same is None or self.problem.penalty.absent:
            return False
        return self.clear(self.against(same)) and not self.clear(self._gap(same, rival))

    def _gap(self, plain: Choice, rival: Choice) -> Gap:
        """The gap between two other models, in which the rival gets no credit for its luck."""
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
            "or a distance, or compare with a model that has no limit on interactions."
        )
        if len(structure.columns) == 1:
            advice = "Look for another column that explains that pattern."
        groups = spelled("cv=sf.Groups(...)", "--groups")
        advice += f" If alike rows are repeats of one subject, say so with {groups}."
        return Verdict("underfit", evidence, advice)

    def _good(self, probed: bool) -> Verdict:
        evidence = "No simpler or richer model that was tried is clearly better on held-out rows"
        searched = " Nearby rows show no clear pattern left in its errors." * probed
        advice = _on_more_rows(self.outcome)
        return Verdict("good", f"{evidence}.{searched}{self._ties()}", USE_IT + advice)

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


def judge(outcome: Outcome, request: Request, alternatives: Alternatives) -> Verdict:
    """The verdict on a validated `outcome`, from its errors alone."""
    return _Judge(outcome, request, alternatives).verdict()
