"""Tables for the partial likelihoods, and R's figures for them from tests/data/survival.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import bayesift as bs

FROM_R = json.loads((Path(__file__).parent / "data" / "survival.json").read_text())
TERMS = ["trt", "celltype", "karno", "diagtime", "age"]
_RIGHT = " + ".join(TERMS)
CASES = {
    "efron": (f"Surv(time, status) ~ {_RIGHT}", None),
    "breslow": (f"Surv(month, status) ~ {_RIGHT}", bs.families.Cox("breslow")),
    "ties": (f"Surv(month, status) ~ {_RIGHT} + strata(prior)", "cox"),
    "late": (f"Surv(entry, time, status) ~ {_RIGHT} + strata(prior)", None),
    "pairs": (f"first ~ {_RIGHT} + strata(set)", "binomial"),
    "sets": (f"early ~ {_RIGHT} + strata(set)", "binomial"),
    "large": (f"early ~ {_RIGHT} + strata(prior)", "binomial"),
}


def veteran():
    """With late entry, heavy ties, and sets of one case or of any number."""
    data = bs.datasets.load("veteran")
    i = data.index.to_numpy()
    return data.assign(
        entry=data.time * (i % 4) // 5,
        month=np.ceil(data.time / 30),
        early=1 * (data.time < 60),
        set=i % 23,
        first=1 * ((data.time + i / 1000).groupby(i % 23).rank() == 1),
    )


def fit(case, **options):
    formula, family = CASES[case]
    return bs.fit(formula, veteran(), **{"family": family, "threads": 1} | options)


def times(seed, rows=200, effect=0.7):
    """The hazard is exp(effect·a), and about a quarter of the rows are censored."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    event, end = rng.exponential(np.exp(-effect * data.a)), rng.exponential(3, rows)
    return data.assign(time=np.minimum(event, end), status=1 * (event < end))


def panel(seed, groups=150, size=2):
    """The log odds are 0.7·a, plus a group's own effect."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(groups * size, 3)), columns=["a", "b", "c"])
    group = data.index.to_numpy() // size
    predictor = 0.7 * data.a + rng.normal(size=groups)[group]
    return data.assign(y=1 * (rng.logistic(size=len(data)) < predictor), group=group)
