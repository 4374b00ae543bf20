"""How the file behind a fit wrote its values, which files of new rows are likely to share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Conventions:
    """The markers that `--na` named, a text file's decimal mark, and the `--text` columns."""

    missing_markers: tuple[str, ...] = ()
    decimal: str | None = None
    text: tuple[str, ...] = ()

    @classmethod
    def from_stored(cls, meta: Mapping[str, Any]) -> Self:
        """Read the fields back from JSON. Those that a file lacks take their defaults."""
        markers, text = (tuple(map(str, meta.get(key, ()))) for key in ("missing_markers", "text"))
        return cls(markers, meta.get("decimal"), text)
