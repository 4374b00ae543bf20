from dataclasses import dataclass, field

import numpy as np

from bayesift.codec import from_arrays, to_arrays


@dataclass
class Leaf:
    values: np.ndarray
    count: int


@dataclass
class Branch:
    leaves: list[Leaf]
    named: dict[str, np.ndarray] = field(default_factory=dict)
    spare: Leaf | None = None


def test_arrays_are_named_by_their_paths():
    arrays = to_arrays(Branch([Leaf(np.ones(2), 3)], {"a": np.zeros(1)}))
    assert list(arrays) == ["leaves.0.values", "leaves.0.count", "named.a"]


def test_a_value_comes_back_in_order_with_its_types_and_defaults():
    leaves = [Leaf(np.array(0.5), count) for count in range(12)]
    for value in (Branch(leaves), Branch(leaves, {"a": np.array(1)}, leaves[3])):
        restored = from_arrays(Branch, dict(sorted(to_arrays(value).items())))
        assert restored == value
        assert type(restored.leaves[0].count) is int
