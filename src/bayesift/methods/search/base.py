"""The one shape of a search method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from bayesift.errors import check_count
from bayesift.kernels.chain.state import Chain
from bayesift.methods.subspace import Subspace


@dataclass(frozen=True)
class SearchMethod(ABC):
    """A way to look for the best models, as a series of independent restarts."""

    evaluations: int | None = None

    def __post_init__(self) -> None:
        if self.evaluations is not None:
            check_count("evaluations", self.evaluations)

    @abstractmethod
    def restart(self, chain: Chain, subspace: Subspace) -> None:
        """Search until the chain stops or progress does. Its cache holds what was found."""
