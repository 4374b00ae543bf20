import numpy as np
import pandas as pd
import pytest

from bayesift.imputation import selection


@pytest.fixture
def short_runs(monkeypatch):
    """For tests of what is done with the tables, which need few draws."""
    monkeypatch.setattr(selection, "_LEAST_DRAWS", 8)
    monkeypatch.setattr(selection, "_QUICK_SECONDS", 0)
    monkeypatch.setattr(selection, "_MOST_SECONDS", 0)


@pytest.fixture(scope="session")
def gappy():
    rng, n = np.random.default_rng(0), 120
    data = pd.DataFrame({"a": rng.normal(size=n), "g": rng.choice(list("uvw"), n)})
    data = data.assign(b=data.a + rng.normal(size=n), dose=rng.uniform(0.01, 3, n))
    data["y"] = 2 * data.a + 2 * (data.g == "u") + rng.normal(size=n)
    data.loc[:23, "a"], data.loc[18:29, "g"], data.loc[60:89, "dose"] = np.nan, None, np.nan
    return data
