import io
import json

import pandas as pd
from pandas.testing import assert_frame_equal

import bayesift as bs

FORMULA = "Surv(time, status == 1) ~ karno + age + strata(celltype)"


def test_a_saved_fit_gives_survival_curves(run, tmp_path):
    saved, veteran = tmp_path / "saved", bs.datasets.load("veteran")
    fitted = run(
        "fit", "example:veteran", FORMULA, "--family", "Cox(breslow)", "--save", saved, "--json"
    )
    post = bs.fit(FORMULA, veteran, family=bs.families.Cox("breslow"))
    assert list(json.loads(fitted.out)["coefficients"]) == ["karno", "age"]
    veteran[["karno", "age", "celltype"]][:3].to_csv(new := tmp_path / "new.csv", index=False)
    found = pd.read_csv(io.StringIO(run("predict", saved, new, "--time", 30, "--time", 90.5).out))
    expected = post.predict_survival_interval(veteran[:3], [30, 90.5])
    names = [f"{part}[{time}]" for part in ("mean", "lower", "upper") for time in (30, 90.5)]
    assert_frame_equal(found, expected.set_axis(names, axis=1))
    assert run("predict", saved, new, "--time", 30, "--no-interval").out.startswith("mean[30]\n")
    assert "--kind cannot" in run("predict", saved, new, "--time", 30, "--kind", "mean").err


def test_cross_validation_needs_no_family(run):
    done = run("cross-validate", "example:veteran", FORMULA, "--folds", 2)
    assert "concordance − average's" in done.out
    assert "partial likelihood" in " ".join(done.out.split())
