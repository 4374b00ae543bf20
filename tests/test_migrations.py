"""Files that release 0.1.0 wrote."""

import json
import shutil
import warnings
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest
import released

import bayesift as bs
from bayesift.running import Runner

FOLDER = Path(__file__).parent / "data" / "0.1.0"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
SKEWED = {"panel-gamma", "negative-binomial"}  # whose predictions that release found more roughly
OUTDATED = {
    "crowded": "default model_prior",
    "panel": "fixed effects",
    "sampled": "every mode",
    "dot": "'.' now keeps",
    "boolean": "a boolean",
    "copies": "of a copy",
    "logistic": "default prior",
    "gamma": "moments",
    "pairs": "conditional likelihood",
}


@pytest.mark.parametrize("name", released.RESULTS)
def test_a_result_keeps_its_numbers_even_when_saved_again(name, tmp_path):
    bs.load(FOLDER / f"{name}.bayesift").save(tmp_path / "again")
    for path in (FOLDER / f"{name}.bayesift", tmp_path / "again"):
        post, expected = bs.load(path), ANSWERS[name]
        found = released.answers(post, pd.DataFrame(ANSWERS["new"]))
        assert found["inclusion"] == expected["inclusion"]
        assert found["highest_model"] == expected["highest_model"]
        assert found["first_term"] == pytest.approx(expected["first_term"], rel=1e-6)
        assert found["coefficients"] == pytest.approx(expected["coefficients"])
        if name == "pairs":  # That release took each pair's skewed effect for a normal one.
            continue
        close = 0.02 if name in SKEWED else 1e-6
        assert found["log_density"] == pytest.approx(expected["log_density"], rel=close)
        for column, values in expected["predictions"].items():
            assert found["predictions"][column] == pytest.approx(values, rel=close)
    assert post.predict().index[0] == "row 0"
    assert "Which terms matter" in str(post)


def test_mild_skew_leaves_the_stored_moments():
    """0.1.0 wrote the file, of type ~ glu on pima's first 120 rows, and reported these."""
    found = bs.load(FOLDER / "mildly-skewed.bayesift").coefficients
    np.testing.assert_allclose(
        found.loc["glu", ["mean", "sd"]].astype(float), [0.035818295, 0.0081040678], rtol=1e-6
    )


def test_moments_that_came_from_draws_come_back_within_their_error():
    found, expected = bs.load(FOLDER / "skewed.bayesift").coefficients, ANSWERS["skewed"]
    misses = (found[["mean", "sd"]].to_numpy() - pd.DataFrame(expected)).div(expected["sd"], axis=0)
    np.testing.assert_allclose(misses, 0, atol=0.05)


@pytest.mark.parametrize("file", sorted(path.stem for path in FOLDER.glob("*.checkpoint")))
def test_a_checkpoint_resumes_or_says_why_it_starts_again(file, tmp_path, monkeypatch):
    name, path = file.removesuffix("-midway"), tmp_path / "run"
    run, restored, restore = released.CHECKPOINTS[name], [], Runner.restore
    shutil.copy(FOLDER / f"{file}.checkpoint", path)
    fresh = run()
    monkeypatch.setattr(
        Runner, "restore", lambda own: restored.append(restore(own)) or restored[-1]
    )
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        result = run(checkpoint=path)
    if name in OUTDATED:
        (message,) = (str(each.message) for each in said)
        assert "done again" in message
        assert OUTDATED[name] in message
        naive.assert_identical(result, fresh)
    else:
        assert (said, restored[0] is not None) == ([], True)
        assert result.highest_model.terms == fresh.highest_model.terms
        np.testing.assert_allclose(
            result.models["log_bayes_factor"][:5], fresh.models["log_bayes_factor"][:5]
        )
        if name != "search":
            np.testing.assert_allclose(
                result.coefficients["mean"], fresh.coefficients["mean"], 1e-6
            )
    with warnings.catch_warnings(action="error"):
        naive.assert_identical(run(checkpoint=path), result)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("crowded", {"model_prior": bs.model_priors.BetaBinomial(1, 3)}, r"model_prior\.b was 1"),
        ("panel", {"seed": 1}, "seed was 0"),
        ("logistic", {"prior": bs.priors.GPrior(5)}, r"prior\.g was 'n'"),
    ],
)
def test_an_outdated_checkpoint_of_another_call_is_still_refused(name, change, message, tmp_path):
    path = Path(shutil.copy(FOLDER / f"{name}.checkpoint", tmp_path))
    with pytest.raises(bs.InputError, match=message):
        released.CHECKPOINTS[name](checkpoint=path, **change)
    assert path.read_bytes() == (FOLDER / path.name).read_bytes()
