"""Bring what an earlier release stored to the present format. No other module knows old ones."""

from dataclasses import replace

from bayesift.archive import Contents


def upgrade_result(contents: Contents) -> Contents:
    """A saved result of any format, in the newest."""
    if contents.version < 2:  # Its priors counted every row and every column of the base.
        absorbed = {"observations": 0, "columns": 0}
        contents = replace(contents, version=2, meta=contents.meta | {"absorbed": absorbed})
    return contents
