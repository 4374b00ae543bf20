"""Score every model."""

from bayesift.methods.enumeration.method import Enumerate, estimated_seconds, tree_parts

__all__ = ["Enumerate", "estimated_seconds", "tree_parts"]
