import errno
import inspect
import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest

import bayesift as bs
from bayesift.cli.output import print_json

HALD = ("fit", "example:hald", "y ~ .")
# BayesVarSel 2.4.5 on Hald's data, with its robust and g = n priors and beta-binomial models.
ROBUST = {"x1": 0.97617847, "x2": 0.75626395, "x3": 0.26240709, "x4": 0.41526292}
G_PRIOR = {"x1": 0.90192448, "x2": 0.68958311, "x3": 0.46527614, "x4": 0.63292646}


@pytest.fixture
def calls(monkeypatch):
    """Record what the command passes to `fit`, checked against the real signature."""
    signature, seen = inspect.signature(bs.fit), []
    monkeypatch.setattr(bs, "fit", lambda *a, **k: seen.append(signature.bind(*a, **k).arguments))
    return seen


def process(*arguments, environment=(), **streams):
    command = [sys.executable, "-m", "bayesift", *arguments]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(command, env=os.environ | dict(environment), **streams)


def test_the_text_is_the_summary(run):
    done = run(*HALD)
    assert (done.status, done.err) == (0, "")
    assert done.out == f"{bs.fit('y ~ .', bs.datasets.load('hald'))}\n"


@pytest.mark.parametrize(("flags", "expected"), [((), ROBUST), (("--prior", "g-prior"), G_PRIOR)])
def test_json_matches_another_tool(run, flags, expected):
    record = json.loads(run(*HALD, "--json", *flags).out)
    assert record["inclusion"] == pytest.approx(expected, abs=1e-5)
    assert record["median_model"]["terms"] == [term for term in expected if expected[term] > 0.5]
    assert record["highest_model"]["terms"] == record["models"][0]["terms"]
    assert (record["exactness"], record["converged"], record["space_size"]) == ("exact", True, 16)
    assert list(record["coefficients"]) == ["Intercept", *expected]
    assert sum(record["size_distribution"].values()) == pytest.approx(1)


def test_json_names_the_recommended_model_and_copies(run, hald, tmp_path):
    hald.assign(percent=100 * hald.x1).to_csv(path := tmp_path / "data.csv", index=False)
    record = json.loads(run("fit", path, "y ~ .", "--json").out)
    assert record["copies"] == {"x1": ["percent"]}
    assert record["recommended_model"]["terms"] == [*bs.fit("y ~ .", hald).recommended_model.terms]


def test_json_has_the_summarys_warnings(run):
    record = json.loads(run("fit", "example:hald", "y ~ .", "--max-size", 1, "--json").out)
    (note,) = record["notes"]
    assert "presses on the cap" in note


@pytest.mark.parametrize("command", ["fit", "search"])
@pytest.mark.parametrize("typed", ["MID", "mid.", "ｍｉｄ"])
def test_a_level_typed_in_two_ways_is_pointed_out(run, hald, tmp_path, command, typed):
    def notes(first):
        hald.assign(g=[first, *["low", "mid"] * 6]).to_csv(path := tmp_path / "data.csv")
        return json.loads(run(command, path, "y ~ x1 + g", "--json").out)["notes"]

    assert notes("mid") == []
    (note,) = notes(typed)
    assert all(repr(word) in note for word in ("g", "mid", typed))


@pytest.mark.parametrize("command", ["fit", "search", "sensitivity", "cross-validate"])
def test_codes_that_are_one_number_need_a_decision(run, hald, tmp_path, command):
    hald.assign(item=(["1.1", "1.10"] * 7)[:13]).to_csv(tmp_path / "codes.csv", index=False)
    arguments = command, tmp_path / "codes.csv", "y ~ x1 + x2", "--always", "C(item)"
    assert "--text item" in run(*arguments).err
    assert run(*arguments, "--text", "item").status == 0


def test_json_is_strict(capsys):
    print_json({"a": [np.nan, (np.float64("-inf"), 0.1)], "b": {1: np.inf}})
    assert json.loads(capsys.readouterr().out) == {"a": [None, [None, 0.1]], "b": {"1": None}}


def test_constraints_reach_the_fit(run):
    flags = "--always x1 --requires x4=x3 --max-size 2 --model-prior uniform --json"
    models = json.loads(run(*HALD, *flags.split()).out)["models"]
    expected = [[], ["x2"], ["x2", "x3"], ["x3"], ["x3", "x4"]]
    assert sorted(model["terms"] for model in models) == expected


def test_every_flag_becomes_its_keyword(run, calls):
    flags = (
        "--family gaussian --prior bic --model-prior Bernoulli(0.2) --always a --always b "
        "--heredity weak --requires c=a --requires c=bs(x,df=4) --max-size 3 --weights w "
        "--frequencies f --offset log(t) --trials n --event Yes --missing drop --keep 5 "
        "--device cpu --seed 7 --threads 1 --no-progress --checkpoint run.zip --errors robust "
        "--cluster g --treatment d"
    )
    assert run(*HALD, *flags.split()).status == 0
    assert calls[0].pop("data").equals(bs.datasets.load("hald"))
    assert calls[0] == {
        "formula": "y ~ .",
        "family": bs.families.Gaussian(),
        "prior": bs.priors.BIC(),
        "model_prior": bs.model_priors.Bernoulli(0.2),
        "space": bs.spaces.Subsets("weak", requires={"c": ["a", "bs(x,df=4)"]}, max_size=3),
        "method": bs.methods.Enumerate(keep=5, device="cpu"),
        "always": ["a", "b"],
        "weights": "w",
        "frequencies": "f",
        "offset": "log(t)",
        "trials": "n",
        "event": "Yes",
        "missing": "drop",
        "errors": "robust",
        "cluster": "g",
        "treatment": "d",
        "seed": 7,
        "threads": 1,
        "progress": False,
        "checkpoint": "run.zip",
    }


def test_without_flags_the_library_chooses(run, calls):
    run(*HALD)
    assert not {"prior", "model_prior", "method"} & calls[0].keys()
    assert calls[0]["progress"] is None


def test_the_flags_for_files(run, calls, tmp_path):
    path = tmp_path / "data.txt"
    path.write_bytes("a\tb\nя\tcode\n1.234\tNA\n-99\tEU\n".encode("cp1251"))
    flags = "--header-row 2 --separator tab --decimal , --encoding cp1251 --na -99"
    assert run("fit", path, "y ~ .", *flags.split()).err == ""
    assert calls[0]["data"].fillna(0).to_dict("list") == {"я": [1234, 0], "code": ["NA", "EU"]}


def test_a_german_windows_export_gives_the_same_answer(run, tmp_path):
    path = tmp_path / "Zement.csv"
    table = bs.datasets.load("hald").to_csv(sep=";", decimal=",", index=False)
    path.write_bytes(f"Wärme;;;;\n;;;;\n{table}".encode("cp1252"))
    done = run("fit", path, "y ~ .", "--json")
    assert done.out == run(*HALD, "--json").out
    assert done.err.startswith("Warning: The file is not UTF-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("fit", "absent.csv", "y ~ ."), "absent.csv"),
        (("fit", "example:hold", "y ~ ."), "'hald'"),
        (("fit", "example:hald", "y ~ x9"), "x9"),
        (("fit", "example:hald", "y ~ (x1"), "formula ends too early"),
        ((*HALD, "--prior", "flat"), "'Robust'"),
        ((*HALD, "--prior", "GPrior(g=-1)"), "-1"),
        ((*HALD, "--heredity", "some"), "'weak'"),
        ((*HALD, "--requires", "x1"), "TERM=OTHER"),
        ((*HALD, "--missing", "ignore"), "'drop'"),
        ((*HALD, "--threads", "0"), "threads"),
        ((*HALD, "--keep", "many"), "--keep"),
        ((*HALD, "--priors", "bic"), "--prior"),
        (("fit", "example:hald"), "FORMULA"),
    ],
)
def test_bad_input_exits_with_one_message(run, arguments, cause):
    done = run(*arguments)
    assert (done.status, done.out, done.err.count("Error: ")) == (2, "", 1)
    assert cause in done.err


def test_advice_names_the_files_line_and_the_flag(run, tmp_path):
    path = tmp_path / "gap.csv"
    table = bs.datasets.load("hald").to_csv(index=False).replace("104.3", "NA")
    path.write_text(f"Cement\n\n{table}")
    message = run("fit", path, "y ~ .").err
    assert "row 6" in message
    assert "--missing drop" in message


def test_ctrl_c_is_quiet(run, monkeypatch):
    def interrupted(*arguments, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr(bs, "fit", interrupted)
    assert vars(run(*HALD)) == {"status": 130, "out": "", "err": ""}


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = process(*HALD, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_standard_input_with_accents_under_an_ascii_locale():
    table = bs.datasets.load("hald").rename(columns={"x1": "größe"}).to_csv(index=False)
    ascii_only = {"PYTHONIOENCODING": "ascii"}
    done = process("fit", "-", "y ~ .", input=table.encode(), environment=ascii_only)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "größe".encode() in done.stdout


class FullDisk(io.RawIOBase):
    """Takes a few bytes and then fails, as a file does on a disk that fills up."""

    room = 10

    def writable(self):
        return True

    def write(self, content):
        if len(content) and not self.room:
            raise OSError(errno.ENOSPC, "No space left on device")
        taken = min(len(content), self.room)
        self.room -= taken
        return taken


@pytest.mark.parametrize(
    "arguments",
    [
        (*HALD, "--json"),
        ("search", *HALD[1:]),
        ("sensitivity", *HALD[1:], "--priors", "bic", "--model-priors", "uniform"),
        ("cross-validate", *HALD[1:], "--folds", 2),
        ("--help",),
        ("--version",),
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_full_standard_output_gets_one_line(run, arguments):
    with redirect_stdout(io.TextIOWrapper(FullDisk(), write_through=True)):
        done = run(*arguments)
    assert done.status == 2
    assert done.err == "Error: Cannot write to standard output: No space left on device.\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_standard_output_costs_no_file(tmp_path):
    with Path("/dev/full").open("w") as full:
        done = process(*HALD, "--save", tmp_path / "saved", stdout=full)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert bs.load(tmp_path / "saved").inclusion.to_dict() == pytest.approx(ROBUST, abs=1e-5)


@pytest.mark.parametrize(
    ("lost", "kept", "flags"), [("--save", "--report", ()), ("--report", "--save", ("--json",))]
)
def test_a_file_that_fails_after_the_fit_costs_no_other_output(
    run, monkeypatch, tmp_path, lost, kept, flags
):
    expected, fit = run(*HALD, *flags).out, bs.fit
    (folder := tmp_path / "unplugged").mkdir()
    monkeypatch.setattr(bs, "fit", lambda *a, **k: folder.rmdir() or fit(*a, **k))
    done = run(*HALD, lost, folder / "a.html", kept, tmp_path / "b.html", *flags)
    assert (done.status, done.out, done.err.count("\n")) == (2, expected, 1)
    assert done.err.startswith(f"Error: Cannot write {str(folder / 'a.html')!r}")
    assert (tmp_path / "b.html").stat().st_size
