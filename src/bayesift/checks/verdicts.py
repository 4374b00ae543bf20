"""The result of a sensitivity analysis."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from bayesift.api.posterior import Posterior
from bayesift.errors import listing, terms_text
from bayesift.posterior.average import HALF
from bayesift.present.document import (
    Block,
    Document,
    Heading,
    Printable,
    TextTable,
    number_text,
    probability_text,
)
from bayesift.present.labels import labels
from bayesift.present.summary import notes
from bayesift.tally import NEGLIGIBLE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesift.present.plots.names import Selection

_MOST_ROWS = 50
_CHOICES = ("recommended", "highest", "median", "best")


@dataclass(frozen=True, eq=False)
class Finding:
    """What is kept of one fit. Its rows are not, so that many settings cost little memory."""

    label: str
    inclusion: "pd.Series[float]"
    error: "pd.Series[float]"
    margin: "pd.Series[float]"  # how far the inclusion may well be from its true value
    facts: Mapping[str, Any]
    notes: tuple[str, ...]
    shown: Mapping[str, str]  # each term's name, with those of its copies
    effect: pd.DataFrame | None

    @classmethod
    def of(cls, label: str, post: Posterior) -> Self:
        """Read a result."""
        facts = {
            "highest": post.highest_model.terms,
            "median": post.median_model and post.median_model.terms,
            "best": post.best_model.terms,
            "size": float(post.inclusion.sum()),
            "exactness": post.exactness,
            "converged": post.converged,
            "recommended": post.recommended_model.terms,
        }
        error = post.inclusion_error
        margin = error if post.exactness == "certified" else 2 * error
        shown = dict(zip(error.index, labels(post._problem.design, error.index), strict=True))
        effect = None if post._problem.design.treatment is None else post.effect
        return cls(label, post.inclusion, error, margin, facts, tuple(notes(post)), shown, effect)


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Printable):
    """One analysis under several settings, each a pair of priors. Print it for a summary.

    A term's *verdict* under a setting is whether its inclusion is at least ½.

    Examples
    --------
    >>> import bayesift as bs
    >>> result = bs.sensitivity("y ~ .", bs.datasets.load("hald"))
    >>> result.inclusion.shape, result.verdicts.loc["x1", "verdict"]
    ((4, 8), 'in')
    """

    _formula: str
    _findings: tuple[Finding, ...]
    _refusals: Mapping[str, str]

    @property
    def inclusion(self) -> pd.DataFrame:
        """The inclusion probabilities: terms by settings."""
        return self._by_term("inclusion")

    @property
    def inclusion_error(self) -> pd.DataFrame:
        """Their errors, as in `Posterior.inclusion_error`."""
        return self._by_term("error")

    @property
    def models(self) -> pd.DataFrame:
        """By setting: the terms of the chosen models, and the fit's facts.

        The models are `highest`, `median` (None where it is not admissible), `best` and
        `recommended`. The facts are the posterior mean `size`, `exactness` and `converged`.
        """
        settings = pd.Index([each.label for each in self._findings], name="setting")
        return pd.DataFrame([each.facts for each in self._findings], settings)

    @property
    def effect(self) -> pd.DataFrame | None:
        """`Posterior.effect` by setting and column, or None without a `treatment`."""
        tables = {each.label: each.effect for each in self._findings if each.effect is not None}
        return pd.concat(tables, names=["setting"]) if tables else None

    @property
    def verdicts(self) -> pd.DataFrame:
        """By term: the `least` and `most` inclusion, and a `verdict`: "in", "out" or "changes"."""
        inclusion = self.inclusion
        is_in = inclusion >= HALF
        verdict = pd.Series("changes", inclusion.index)
        verdict = verdict.mask(is_in.all(axis=1), "in").mask(~is_in.any(axis=1), "out")
        columns = {"least": inclusion.min(axis=1), "most": inclusion.max(axis=1)}
        return pd.DataFrame(columns | {"verdict": verdict})

    @property
    def changed(self) -> tuple[str, ...]:
        """The terms that are in under some settings and out under others."""
        return self._with_verdict("changes")

    @property
    def skipped(self) -> dict[str, str]:
        """The default settings that these data do not allow, each with the reason."""
        return dict(self._refusals)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the fits' summaries note, such as dropped rows or a cap that the posterior meets."""
        settings: dict[str, list[int]] = {}
        for number, finding in enumerate(self._findings, start=1):
            for note in finding.notes:
                settings.setdefault(note, []).append(number)
        return tuple(
            note if len(under) == len(self._findings) else f"Setting {listing(under)}: {note}"
            for note, under in settings.items()
        )

    def plot(self, ax: "Axes | None" = None, terms: "Selection" = None) -> "Axes":
        """Draw each term's inclusion under every setting.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.
        terms : list of str or int, optional
            Which terms to show, or how many. Those whose verdict changes come first.

        Examples
        --------
        >>> import bayesift as bs
        >>> bs.sensitivity("y ~ .", bs.datasets.load("hald")).plot().get_xlabel()
        'Posterior inclusion probability'
        """
        from bayesift.present.plots.sensitivity import SensitivityChart  # It loads matplotlib.

        return SensitivityChart(self.inclusion, terms).draw(ax)

    def _by_term(self, field: str) -> pd.DataFrame:
        table = pd.DataFrame({each.label: getattr(each, field) for each in self._findings})
        return table.rename_axis(columns="setting")

    def _with_verdict(self, verdict: str) -> tuple[str, ...]:
        verdicts = self.verdicts["verdict"]
        return tuple(verdicts.index[verdicts == verdict])

    def _shown(self, terms: Iterable[str]) -> tuple[str, ...]:
        return tuple(self._findings[0].shown[term] for term in terms)

    def _summary(self) -> Document:
        models = self.models.reset_index()
        models.index += 1
        blocks: list[Block] = []
        if len(unconverged := models.index[~models["converged"]]):
            blocks.append(Heading(f"NOT CONVERGED under setting {listing(unconverged.tolist())}"))
        blocks += [Heading(f"Sensitivity to the priors: {self._formula}"), *self._conclusions()]
        blocks += [*_settings(models), *self._effects(), *self._terms(), *self._chosen(models)]
        if self._refusals:
            blocks.append(Heading("Left out"))
            blocks += [f"{label}: {reason}" for label, reason in self._refusals.items()]
        if self.notes:
            blocks += [Heading("Notes"), *self.notes]
        return Document(blocks)

    def _conclusions(self) -> list[str]:
        changed, always = self.changed, self._shown(self._with_verdict("in"))
        sentences = [
            f"The verdict depends on the priors for {listing(self._shown(changed), 20)}."
            if changed
            else "No term's verdict depends on which of these priors is used.",
            f"In under every setting (inclusion at least one half): {terms_text(always, 20)}.",
        ]
        gap, margin = self.inclusion - 0.5, self._by_term("margin")
        is_sure = (gap >= margin - NEGLIGIBLE).any(axis=1) & (gap < -margin).any(axis=1)
        if doubtful := self._shown(term for term in changed if not is_sure[term]):
            sentences.append(f"For {listing(doubtful)} the change is within the fits' own error.")
        return sentences

    def _effects(self) -> list[Block]:
        if (effect := self.effect) is None:
            return []
        cells = effect.map(number_text).reset_index()
        cells["setting"] = [f"({number + 1})" for number in pd.factorize(cells["setting"])[0]]
        heading = Heading("The treatment's effect under each setting, with 95% limits")
        return [heading, TextTable(cells, ("setting", "column"))]

    def _terms(self) -> list[Block]:
        verdicts, cut = self.verdicts, []
        if len(verdicts) > _MOST_ROWS:
            cut = [f"These are {_MOST_ROWS} of {len(verdicts):,} terms; `inclusion` has all."]
            order = verdicts["most"] + (verdicts["verdict"] == "changes")
            verdicts = verdicts.loc[order.nlargest(_MOST_ROWS).index]
        cells = self.inclusion.loc[verdicts.index].map(probability_text)
        cells.columns = pd.Index([f"({number + 1})" for number in range(cells.shape[1])])
        cells = cells.assign(verdict=verdicts["verdict"]).reset_index()
        cells["term"] = list(self._shown(verdicts.index))
        return [
            Heading("Inclusion under each setting"),
            TextTable(cells, ("term", "verdict")),
            *cut,
        ]

    def _chosen(self, models: pd.DataFrame) -> list[Block]:
        rows = []
        for choice in _CHOICES:
            settings: dict[tuple[str, ...] | None, list[str]] = {}
            for number, terms in models[choice].items():
                settings.setdefault(terms, []).append(str(number))
            for terms, numbers in settings.items():
                text = "(not admissible)" if terms is None else terms_text(self._shown(terms))
                rows.append((choice, "all" if len(settings) == 1 else ", ".join(numbers), text))
        cells = pd.DataFrame(rows, columns=["model", "settings", "terms"])
        return [Heading("Chosen models"), TextTable(cells, tuple(cells.columns))]


def _settings(models: pd.DataFrame) -> list[Block]:
    cells = pd.DataFrame(
        {
            "setting": models.index.map("({})".format),
            "priors on coefficients and on models": models["setting"],
            "mean size": models["size"].map("{:.1f}".format),
            "result": models["exactness"],
        }
    )
    return [Heading("Settings"), TextTable(cells, (*cells.columns[:2], "result"))]
