import numpy as np
import pandas as pd

from bayesift.design import build_design


def test_fixed_effects_are_the_factors_of_three_levels_or_more():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 3)), columns=["y", "x", "law"])
    for name, levels in {"state": 5, "sex": 2, "old": 2}.items():
        data[name] = rng.integers(levels, size=200)
    always = ["law", "C(state)", "C(sex) * C(old)", "law:C(state)", "bs(law, df=4)"]
    design = build_design("y ~ x", data, always=always)
    assert design.fixed_effects == {"C(state)", "C(sex):C(old)"}
    assert design.fixed_effect_columns == 4 + 1
