"""The columns that say which rows depend on each other."""

import numpy as np
import pandas as pd
import pytest

from bayesift.design import DataOptions, Design, Response, build_design
from bayesift.errors import InputError


def visits():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(12, 2)), columns=["y", "x"]).assign(g=np.arange(12) % 3)


@pytest.mark.parametrize("kind", [int, float, str, "datetime64[s]", "category"])
def test_a_cluster_of_any_type_is_stored_and_is_no_term(kind):
    data = visits().astype({"g": kind})
    design = build_design("y ~ .", data, DataOptions(cluster="g"))
    loaded = Design.from_stored(*design.to_stored(), Response)
    assert loaded.candidate_names == ("x",)
    assert loaded.cluster_codes.tolist() == [0, 1, 2] * 4
    assert len(loaded.rows({"x": [1.0]})) == 1


def test_a_missing_cluster_is_refused_or_dropped():
    data = visits().assign(g=[None, *"abc" * 3, "a", "b"])
    with pytest.raises(InputError, match=r"missing.*'g'"):
        build_design("y ~ .", data, DataOptions(cluster="g"))
    assert build_design("y ~ .", data, DataOptions(cluster="g", missing="drop")).observations == 11
