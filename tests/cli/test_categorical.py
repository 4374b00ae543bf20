"""The commands on a response of several labels."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from naive_categorical import housing

import bayesift as bs

LEVELS = ["Low", "Medium", "High"]


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_they_fit_save_and_predict(run, tmp_path, family):
    housing().to_csv(data := tmp_path / "housing.csv", index=False)
    formula, saved = f"C(Sat, levels={LEVELS}) ~ Infl + Cont", tmp_path / "saved"
    flags = "--family", family, "--frequencies", "Freq", "--save", saved, "--json"
    done, post = run("fit", data, formula, *flags), bs.load(saved)
    assert [*json.loads(done.out)["coefficients"]] == [*post.coefficients.index]
    found = pd.read_csv(io.StringIO(run("predict", saved, data).out))
    assert [*found] == [f"{name}[{each}]" for name in ("mean", "lower", "upper") for each in LEVELS]
    np.testing.assert_allclose(found, post.predict_interval())
    means = pd.read_csv(io.StringIO(run("predict", saved, data, "--no-interval").out))
    pd.testing.assert_frame_equal(means, found.iloc[:, :3])


def test_a_parquet_file_keeps_its_order_and_text_has_none(run, tmp_path):
    housing().to_parquet(ordered := tmp_path / "housing.parquet")
    housing().to_csv(text := tmp_path / "housing.csv", index=False)
    flags = "--family", "Ordinal(probit)", "--frequencies", "Freq"
    assert "Low < Medium < High" in " ".join(run("fit", ordered, "Sat ~ Infl", *flags).out.split())
    assert "with no order" in " ".join(run("fit", text, "Sat ~ Infl", *flags).err.split())
