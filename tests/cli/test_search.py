import json

import pytest

import bayesift as bs

CRIME = ("search", "example:uscrime_log", "y ~ .")


def test_prints_what_the_library_prints(run):
    done = run(*CRIME)
    found = bs.search("y ~ .", bs.datasets.load("uscrime_log"))
    assert (done.status, done.out, done.err) == (0, f"{found}\n", "")


def test_flags_choose_the_method_and_its_budget(run):
    record = json.loads(run(*CRIME, "--method", "tabu", "--evaluations", 300, "--json").out)
    found = bs.search("y ~ .", bs.datasets.load("uscrime_log"), method=bs.methods.Tabu(300))
    assert record["evaluations"] == 300
    assert tuple(record["highest_model"]["terms"]) == found.highest_model.terms
    assert [model["found_at"] for model in record["models"]] == found.models["found_at"].tolist()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--method", "enumerate"], "Hybrid()"), (["--evaluations", "0"], "at least 1")],
)
def test_bad_flags_exit_with_one_message(run, flags, cause):
    done = run(*CRIME, *flags)
    assert (done.status, done.out) == (2, "")
    assert cause in done.err


def test_json_has_the_summarys_notes(run):
    done = run("search", "example:pima", "glu ~ bmi + age", "--family", "poisson", "--json")
    assert "overdispersed" in json.loads(done.out)["notes"][0]


def test_a_fit_and_a_search_do_not_share_a_checkpoint(run, tmp_path):
    flags = ("--method", "mc3", "--checkpoint", tmp_path / "run")
    assert run(*CRIME, *flags).status == 0
    done = run("fit", *CRIME[1:], *flags)
    assert done.status == 2
    assert "the command was search and is now fit" in done.err
