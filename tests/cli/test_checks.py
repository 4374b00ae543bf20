import json

import bayesift as bs

HALD = ("example:hald", "y ~ .")


def test_sensitivity_prints_the_summary(run, hald):
    done = run("sensitivity", *HALD, "--always", "x3", "--prior", "bic")
    assert done.out == f"{bs.sensitivity('y ~ .', hald, always='x3', prior=bs.priors.BIC())}\n"


def test_sensitivity_as_json(run):
    flags = ("--priors", "robust", "--priors", "g-prior", "--model-priors", "beta-binomial")
    record = json.loads(run("sensitivity", *HALD, *flags, "--json").out)
    assert record["changed"] == ["x4"]
    assert record["models"]["Robust(), BetaBinomial()"]["median"] == ["x1", "x2"]
    assert list(record["inclusion"]["x1"]) == list(record["models"])


def test_cross_validate_as_json(run, hald):
    done = run(
        "cross-validate", *HALD, "--folds", 3, "--seed", 4, "--method", "enumerate", "--json"
    )
    expected = bs.cross_validate("y ~ .", hald, folds=3, seed=4)
    assert json.loads(done.out) == expected.to_dict("index")


def test_cross_validate_says_what_it_left_out(run):
    done = run("cross-validate", "example:hald", "y ~ x1 + x2 + I(x1 + x2) + C(x1 > 20)")
    assert "Means over 12 held-out observations" in done.out
    assert "The full model is left out" in done.out
    assert "rare levels: 1 more" in done.out


def test_cross_validate_as_json_still_says_what_it_dropped(run):
    done = run("cross-validate", "example:hald", "y ~ x1 + x2 + I(2 * x1)", "--folds", 3, "--json")
    assert {*json.loads(done.out)} == {
        "average",
        "recommended",
        "highest",
        "median",
        "best",
        "full",
    }
    assert "'I(2 * x1)'" in done.err
