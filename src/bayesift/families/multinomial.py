"""The multinomial family.

Its K - 1 predictors are Helmert's contrasts of the labels' logits, which are orthogonal and of one
length. So a prior that treats them alike treats the labels alike, whichever is the reference. With
h[a] = 1/√(2(a + 1)(a + 2)), the log odds of label a + 1 against label 0 are
(a + 2)·h[a]·d[a] + Σ h[b]·d[b] over b < a.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesift.arrays import Floats
from bayesift.design import Design, Response
from bayesift.design.categories import LabelResponse
from bayesift.design.limits import MAX_LABELS
from bayesift.design.stacking import Layout, StackedDesign
from bayesift.errors import InputError
from bayesift.evidence.base import Evidence
from bayesift.evidence.categorical.evidence import CategoricalEvidence
from bayesift.evidence.categorical.likelihood import LabelLikelihood
from bayesift.evidence.glm.approximations import Normals
from bayesift.evidence.glm.likelihood import Encoded
from bayesift.evidence.glm.links import Logit
from bayesift.families.categorical import Categorical
from bayesift.kernels.glm.objective import Compiled, Evaluation
from bayesift.kernels.jit import inlined
from bayesift.kernels.simd import LANES, exp, load, log, maximum, splat, store, where_greater
from bayesift.priors import GPrior
from bayesift.priors.base import Dimensions, Prior

_H = (2.0 * np.arange(1, MAX_LABELS) * np.arange(2, MAX_LABELS + 1)) ** -0.5


@inlined
def _to_log_odds(contrasts: Floats, out: Floats, rows: int) -> None:
    for i in range(0, rows, LANES):
        run = splat(0.0)
        for a in range(len(out) // rows):
            part = _H[a] * load(contrasts, a * rows + i)
            store(out, a * rows + i, run + (a + 2.0) * part)
            run = run + part


@inlined
def _to_contrasts(slopes: Floats, counts: Floats) -> None:
    """The transpose of that map, for slopes of one observation in each row. It works in place."""
    rows = len(counts)
    for i in range(0, rows, LANES):
        run, count = splat(0.0), load(counts, i)
        for a in range(len(slopes) // rows - 1, -1, -1):
            own = count * load(slopes, a * rows + i)
            store(slopes, a * rows + i, _H[a] * (run + (a + 2.0) * own))
            run = run + own


def _objective(at: Evaluation, start: int, stop: int, valued: bool) -> None:
    """It leaves the probabilities of labels 1, 2, … as the weights, for the coupling to read."""
    rows, p = len(at.observed.counts), at.weight
    count = len(p) // rows
    _to_log_odds(at.predictor, p, rows)
    for i in range(0, rows, LANES):
        y, top, own = load(at.observed.responses, rows + i), splat(0.0), splat(0.0)
        for a in range(count):
            odds = load(p, a * rows + i)
            top, own = maximum(odds, top), where_greater(y, a + 0.5, odds, own)
        store(at.slope, i, top)
        store(at.value, i, own - top)
    for a in range(count):  # The turns of short loops overlap better.
        for i in range(0, rows, LANES):
            store(p, a * rows + i, exp(load(p, a * rows + i) - load(at.slope, i)))
    for i in range(0, rows, LANES):
        store(at.slope, i, exp(0.0 - load(at.slope, i)))
    for i in range(0, rows, LANES):
        y, total = load(at.observed.responses, rows + i), load(at.slope, i)
        for a in range(count):
            total = total + load(p, a * rows + i)
        if valued:
            store(at.value, i, load(at.observed.counts, i) * (load(at.value, i) - log(total)))
        inverse = 1.0 / total
        for a in range(count):
            share, miss = inverse * load(p, a * rows + i), y - (a + 1.0)
            store(p, a * rows + i, share)
            store(at.slope, a * rows + i, where_greater(miss * miss, 0.5, 0.0, 1.0) - share)
    for i in range(rows, len(p), LANES):
        store(at.value, i, splat(0.0))
    _to_contrasts(at.slope, at.observed.counts)


def _coupling(at: Evaluation, direction: Floats, out: Floats) -> None:
    """In the log odds, minus a row's Hessian is diag(p) - pp'."""
    rows, p = len(at.observed.counts), at.weight
    _to_log_odds(direction, out, rows)
    for i in range(0, rows, LANES):
        mean = splat(0.0)
        for place in range(i, len(p), rows):
            mean = mean + load(p, place) * load(out, place)
        for place in range(i, len(p), rows):
            store(out, place, load(p, place) * (load(out, place) - mean))
    _to_contrasts(out, at.observed.counts)


@dataclass(frozen=True, eq=False)
class _Softmax(LabelLikelihood):
    reference: int
    base_precision: float = 0.0

    link_function = Logit()
    compiled = Compiled(_objective, coupling=_coupling)
    separated_in_words = "lacks some label"

    @property
    def predictor_count(self) -> int:  # type: ignore[override]
        return self.layout.width

    @cached_property
    def _log_odds(self) -> Floats:
        """[label but the reference, contrast]: the map to the log odds against the reference."""
        count = self.predictor_count
        against_first = (np.tri(count) + np.diag(np.arange(1.0, count + 1))) * _H[:count]
        logits = np.vstack([np.zeros(count), against_first])
        return np.delete(logits - logits[self.reference], self.reference, axis=0)

    def encode(self, response: Floats, size: Floats) -> Encoded:
        zeros = np.zeros(len(size))  # The first field starts the fit at even odds.
        return Encoded(np.column_stack([zeros + 0.5, response]), size, zeros, zeros, zeros)

    def information(self, predictor: Floats, extras: Floats) -> Floats:
        """The mean over the contrasts."""
        count = self.predictor_count
        odds = (self._log_odds @ predictor.reshape(count, -1)).T[..., None]
        p = self.probabilities(np.zeros((count, 1)), odds)[..., 0]
        return np.asarray((p * (1 - p)).sum(axis=1) / (2 * count))

    def effective_observations(self, information: float) -> float:
        """In an ordinary row, all labels are equally likely."""
        return information * 2 * len(self.totals)

    def reported(self, normals: Normals, groups: int) -> Normals:
        def convert(maps: Floats) -> Floats:
            count = self.predictor_count
            return np.asarray(maps.reshape(-1, count) @ self._log_odds.T).reshape(maps.shape)

        return replace(normals, maps=convert(normals.maps), doubt=convert(normals.doubt))

    def probabilities(self, intercepts: Floats, slopes: Floats) -> Floats:
        odds = np.insert(slopes + intercepts, self.reference, 0.0, axis=1)
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def on_coefficients(self, design: Design) -> list[str]:
        reading = (
            "A coefficient is the change in the log odds of one label against "
            f"{design.response.classes[self.reference]!r}. A term enters for all labels at once, "
            "and no probability depends on which label is the reference."
        )
        bounded = (
            f"The terms in `always` mark off rows where {design.response_name!r} lacks some label, "
            "so flat priors would give them no posterior. They and the intercepts have a prior "
            "that holds the information of one row."
        )
        return [reading, bounded] if self.base_precision else [reading]


@dataclass(frozen=True)
class Multinomial(Categorical):
    """Labels with no order, whose log odds against a reference label are linear.

    A term enters for all labels at once. The reference is the first label, or the one that
    ``C(y, Treatment('b'))`` names, and it changes only how the coefficients are stated.

    Examples
    --------
    >>> import bayesift as bs
    >>> pima = bs.datasets.load("pima")
    >>> pima["children"] = pima["npreg"].map({0: "none", 1: "one"}).fillna("more")
    >>> post = bs.fit("children ~ age + ped", pima, family=Multinomial())
    >>> post.median_model.terms, list(post.predict(pima[:2]))
    (('age',), ['more', 'none', 'one'])
    """

    name = "multinomial"
    reader = LabelResponse

    @property
    def description(self) -> str:
        return "multinomial logistic regression"

    @property
    def ratio_name(self) -> str:
        return "odds ratio"

    def check_design(self, design: Design) -> None:
        super().check_design(design)
        if offset := design.companions.get("offset"):
            raise InputError(
                "The multinomial family takes no offset, as it has a linear predictor for each "
                f"label. To adjust for it, pass always={offset!r}."
            )

    def layout(self, response: Response) -> Layout:
        others = list(response.classes)
        reference = others.pop(response.variables[0].reference)
        suffixes = tuple(f"[{label} vs {reference}]" for label in others)
        return Layout(tuple("Intercept" + suffix for suffix in suffixes), suffixes)

    def likelihood(self, design: StackedDesign) -> _Softmax:
        return _Softmax(design.layout, design.totals, design.response.variables[0].reference)

    def evidence(self, design: Design, dimensions: Dimensions, prior: Prior, seed: int) -> Evidence:
        """With several labels, a level of an `always` factor that lacks one is ordinary."""
        try:
            return super().evidence(design, dimensions, prior, seed)
        except InputError:
            if not isinstance(prior, GPrior):
                raise
        flat = self.likelihood(design := self.lay_out(design))
        bounded = replace(flat, base_precision=1 / flat.effective_observations(1))
        return CategoricalEvidence(design, dimensions, bounded, prior, seed)
