"""How the file behind a fit wrote its values, which files of new rows are likely to share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Conventions:
    """The markers that `--na` named, and the decimal mark if the file was text."""

    missing_markers: tuple[str, ...] = ()
    decimal: str | None = None

    @classmethod
    def from_stored(cls, meta: Mapping[str, Any]) -> Self:
        """Read the fields back from JSON. Those that a file lacks take their defaults."""
        return cls(tuple(map(str, meta.get("missing_markers", ()))), meta.get("decimal"))
