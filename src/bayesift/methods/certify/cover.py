"""A partition of the space into pieces, which is a valid answer at every moment.

To tighten it, a piece is walked again at a lower threshold. That may take many tasks. The old
piece counts until the last of them is back, and their pieces then take its place.
"""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from bayesift.methods.certify.job import Piece, Subtrees
from bayesift.methods.sets import NO_MODELS, best_of, union
from bayesift.tally import Moments, Retention, Tally

_FAN_OUT = 4  # tasks that share what one task left
_LEAST_STEP, _USUAL_STEP, _MOST_STEP = math.log(3), math.log(40), math.log(400)


@dataclass
class Cover:
    """The pieces that count, and the work under way. Each is labelled by a piece's number."""

    found: Tally  # Only its lists are of use: they are of all models that were ever scored.
    pieces: dict[int, Piece]
    log_ratio: float  # of the threshold to the mass that is known
    queue: list[tuple[int, Subtrees]] = field(default_factory=list)
    successors: list[tuple[int, Piece]] = field(default_factory=list)
    last_pass: tuple[float, float] = (0.0, 1.0)  # the excess that it began with, and its step

    @classmethod
    def untouched(cls, found: Tally, log_most: float, log_ratio: float) -> Self:
        """The whole space as one piece, skipped under a bound on its mass."""
        whole = np.zeros((1, len(found.inclusion)), np.int8)
        nothing = replace(found, log_mass=-math.inf, top=NO_MODELS, sample=NO_MODELS)
        piece = Piece(whole, nothing, log_most, log_most, 1.0)
        return cls(found, {0: piece}, log_ratio, [(0, whole)])

    @property
    def log_scored(self) -> float:
        """The mass of the scored models."""
        return _log_sum(piece.tally.log_mass for piece in self.pieces.values())

    @property
    def log_skipped(self) -> float:
        """At least the mass of all other models."""
        return _log_sum(piece.log_skipped for piece in self.pieces.values())

    @property
    def log_peak(self) -> float:
        """At least the weight of any one of those."""
        return max(piece.log_peak for piece in self.pieces.values())

    @property
    def log_threshold(self) -> float:
        """The mass under which a task may skip. It is finite even while no model is known."""
        coming = _log_sum(piece.tally.log_mass for _, piece in self.successors)
        return self.log_ratio + max(self.log_scored, coming, self.found.log_mass, -1e300)

    def tighten(self, excess: float) -> None:
        """Lower the threshold, and queue the pieces that it affects, the best bargains first.

        The skipped mass must fall by exp(excess). It falls about as a power of the threshold, and
        that power grows slowly. So when the end is near, the last pass says how far to go.
        """
        last_excess, last_step = self.last_pass
        power = min(max((last_excess - excess) / last_step + 0.07, 0.45), 0.8)
        step = (excess + 0.2) / power
        step = max(step, _LEAST_STEP) if step < _MOST_STEP else _USUAL_STEP
        self.log_ratio, self.last_pass = self.log_ratio - step, (excess, step)
        log_threshold, pieces = self.log_threshold, self.pieces
        loose = [number for number, piece in pieces.items() if piece.log_peak > log_threshold]
        loose.sort(key=lambda number: math.log(pieces[number].work) - pieces[number].log_skipped)
        self.queue = [(number, pieces[number].subtrees) for number in loose]

    def absorb(self, results: Sequence[tuple[Piece, Subtrees]], keeping: Retention) -> None:
        """Take in the results of the first tasks of the queue."""
        left = []
        for (number, _), (piece, rest) in zip(self.queue, results, strict=False):
            sums = replace(piece.tally, top=NO_MODELS, sample=NO_MODELS)
            self.successors.append((number, piece._replace(tally=sums)))
            left += [(number, rest[i::_FAN_OUT]) for i in range(min(len(rest), _FAN_OUT))]
        self.queue[: len(results)] = left
        tallies = [self.found, *(piece.tally for piece, _ in results)]
        self.found = replace(  # A piece that is walked again finds its models again.
            self.found,
            top=best_of([tally.top for tally in tallies], keeping.top),
            sample=keeping.sample(union([tally.sample for tally in tallies])),
        )
        busy, unused = {number for number, _ in self.queue}, max(self.pieces) + 1
        for new, (old, piece) in enumerate(self.successors, unused):
            if old not in busy:
                self.pieces.pop(old, None)
                self.pieces[new] = piece
        self.successors = [(old, piece) for old, piece in self.successors if old in busy]

    def tally(self, keeping: Retention) -> Tally:
        """Of the scored models."""
        tallies = [piece.tally for piece in self.pieces.values()]
        sums = functools.reduce(lambda one, other: one.merge(other, keeping), tallies)
        return replace(sums, top=self.found.top, sample=self.found.sample)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The state for a checkpoint. Files hold these names, so they must not change."""
        labelled = [*self.pieces.items(), *self.successors]
        pieces = [piece for _, piece in labelled]
        lists = [(number, piece.subtrees) for number, piece in labelled] + self.queue
        return self.found.to_arrays() | {
            "log_ratio": np.array(self.log_ratio),
            "last_pass": np.array(self.last_pass),
            "settled": np.array(len(self.pieces)),
            "numbers": np.array([number for number, _ in lists]),
            "lengths": np.array([len(subtrees) for _, subtrees in lists]),
            "subtrees": np.vstack([subtrees for _, subtrees in lists]),
            "piece_totals": np.array([(piece.tally.log_mass, *piece[2:]) for piece in pieces]),
            "piece_inclusion": np.array([piece.tally.inclusion for piece in pieces]),
            "piece_sizes": np.array([piece.tally.sizes for piece in pieces]),
            "piece_mean": np.array([piece.tally.moments.mean for piece in pieces]),
            "piece_variance": np.array([piece.tally.moments.variance for piece in pieces]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Undo `to_arrays`."""
        groups = np.split(arrays["subtrees"], np.cumsum(arrays["lengths"])[:-1])
        lists, labelled = list(zip(arrays["numbers"].tolist(), groups, strict=True)), []
        for i, (log_mass, *totals) in enumerate(arrays["piece_totals"].tolist()):
            shares = arrays["piece_inclusion"][i], arrays["piece_sizes"][i]
            moments = Moments(arrays["piece_mean"][i], arrays["piece_variance"][i])
            tally = Tally(log_mass, *shares, moments, NO_MODELS, NO_MODELS)
            labelled.append((lists[i][0], Piece(lists[i][1], tally, *totals)))
        found, settled = Tally.from_arrays(arrays), int(arrays["settled"])
        pieces, successors = dict(labelled[:settled]), labelled[settled:]
        log_ratio, last_pass = float(arrays["log_ratio"]), tuple(arrays["last_pass"].tolist())
        return cls(found, pieces, log_ratio, lists[len(labelled) :], successors, last_pass)


def _log_sum(logs: Iterable[float]) -> float:
    return float(logsumexp([-math.inf, *logs]))
