import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from trial import trial

import bayesift as bs


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def predict(run, tmp_path):
    def predict(text, *flags):
        (tmp_path / "new.csv").write_text(text)
        return run("predict", "saved", "new.csv", *flags)

    return predict


def table(done):
    assert (done.status, done.err) == (0, "")
    return pd.read_csv(io.StringIO(done.out), dtype=object).astype(float)


def saved(formula, data, **options):
    post = bs.fit(formula, data, **options)
    post.save("saved")
    return post


def test_the_commands_save_and_predict_as_the_library_does(run, hald):
    assert run("fit", "example:hald", "y ~ .", "--save", "saved").status == 0
    expected = bs.fit("y ~ .", hald).predict_interval(hald, level=0.8, kind="mean")
    done = run("predict", "saved", "example:hald", "--level", 0.8, "--kind", "mean")
    assert_frame_equal(table(done), expected, check_exact=True)


def test_the_recommended_model_predicts(run):
    crime = bs.datasets.load("uscrime_log")
    post = saved("y ~ .", crime)
    assert post.recommended_model.terms != post.best_model.terms
    done = run("predict", "saved", "example:uscrime_log", "--model", "recommended", "--no-interval")
    assert table(done)["mean"].tolist() == post.recommended_model.predict(crime).tolist()


def test_a_single_model_needs_only_its_own_columns(predict, hald):
    expected = saved("y ~ .", hald).median_model.predict({"x1": 7, "x2": 50.5})
    done = predict("x2;x1\n50,5;7\n", "--model", "median", "--no-interval")
    assert table(done).to_dict("list") == {"mean": expected.tolist()}
    assert "'x3'" in predict("x2;x1\n50,5;7\n").err


@pytest.mark.parametrize(
    ("levels", "written", "meant"),
    [
        (["01", "1", "A"], ["01", "1"], ["01", "1"]),
        (["1.1", "1.10", "other"], ["1.10"], ["1.10"]),
        (["1,000", "2,000", "more"], ['"1,000"'], ["1,000"]),
        (["1", "2", "3+"], ["3+", "1", "2", "1"], ["3+", "1", "2", "1"]),
        (["TRUE", "FALSE", "unsure"], ["TRUE"], ["TRUE"]),
        (["poor", "average", "good"], ["average"], ["average"]),
        (["EU", "NA", "New York"], ["NA", "New York"], ["NA", "New York"]),
        ([1, 2, 2.5], ["01", "2.0", "2.50"], [1, 2, 2.5]),
        ([True, False, False], ["TRUE", "false"], [True, False]),
    ],
    ids=str,
)
@pytest.mark.parametrize("beside", [{}, {"k": "two"}], ids=["alone", "beside another"])
def test_levels_are_read_as_the_fit_knows_them(predict, levels, written, meant, beside):
    data = pd.DataFrame({"g": levels * 6, "k": np.repeat(["one", "two"], 9)})
    data["y"] = np.arange(18) % 3 * 5 + np.sin(np.arange(18))
    post = saved("y ~ C(g)" + " + k" * len(beside), data)
    lines = [["g", *beside], *([cell, *beside.values()] for cell in written)]
    done = predict("\n".join(map(",".join, lines)))
    assert table(done)["mean"].tolist() == post.predict({"g": meant, **beside}).tolist()


@pytest.mark.parametrize("text", ["a\n1.5\n-2\n", "a\n1,5\n-2", 'Doses, 2024\n\n"a"\n1.5\n-2\n\n'])
def test_one_column_of_numbers(predict, text):
    expected = saved("y ~ a", trial()).predict({"a": [1.5, -2]})
    assert table(predict(text))["mean"].tolist() == expected.tolist()


@pytest.mark.parametrize(
    "text", ["a\n1\n\n2\n", 'a\n1\n""\n2\n', "a,b\n1,0\nNA,0\n2,0\n", "a,b\n1,0\n,\n\n2,0\n"]
)
def test_an_incomplete_row_never_vanishes(predict, text):
    saved("y ~ a", trial())
    assert "missing values in" in predict(text).err
    saved("y ~ a", trial(), missing="drop")
    assert table(predict(text, "--no-interval"))["mean"].isna().tolist() == [False, True, False]


def test_closing_rows_of_empty_cells_count_only_where_gaps_are_allowed(predict):
    text = ",\na,b\n1,0\n,\n\n"
    saved("y ~ a", trial())
    assert len(table(predict(text))) == 1
    saved("y ~ a", trial(), missing="drop")
    assert table(predict(text))["mean"].isna().tolist() == [False, True]


@pytest.mark.parametrize(("name", "flags"), [("NA", ()), ("99", ("--na", "99"))])
def test_a_copied_identifier_is_never_taken_for_a_gap(predict, name, flags):
    saved("y ~ a", trial())
    assert (
        predict(f"id,a\n{name},1\n", "--copy", "id", *flags).out.split()[1].startswith(f"{name},")
    )


def test_the_fits_codes_are_missing_in_new_rows_too(run, predict):
    trial().to_csv("data.csv")
    run("fit", "data.csv", "y ~ a", "--na", "-99", "--missing", "drop", "--save", "saved")
    assert table(predict("a\n-99.0\nNA\n1\n"))["mean"].isna().tolist() == [True, True, False]
    assert table(predict("a\n-99\n1\n", "--na", "?"))["mean"].notna().all()


def test_a_point_is_doubted_after_a_fit_to_decimal_commas(run, predict):
    trial().to_csv("data.csv", sep=";", decimal=",")
    run("fit", "data.csv", "y ~ a", "--save", "saved")
    assert "may have three decimals or a thousands mark" in predict("a\n3.500\n").err
    assert predict("a\n3.500\n", "--decimal", ",").out == predict("a\n3500\n").out
    assert predict("a,b\n3.500,1\n").out == predict("a\n3.5\n").out


def test_a_point_is_trusted_after_a_fit_to_decimal_points(run, predict):
    trial().to_csv("data.csv")
    run("fit", "data.csv", "y ~ a", "--save", "saved")
    assert predict("a\n1.234\n12\n").out == predict("a,b\n1.234,1\n12,1\n").out != ""


def test_copied_columns_keep_their_text_and_start_no_formula(predict):
    saved("y ~ a", trial())
    done = predict("id,mean,a\n007,=1+1,1\n008,x,2\n", "--copy", "id", "--copy", "mean")
    assert done.out.startswith("id,mean (data),mean,lower,upper\n007,'=1+1,")


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("a,g\n1,huge\n", (), "a level that the fit never saw"),
        ("A,g\n1,low\n", (), "Did you mean 'A'"),
        ("a,g\n1,low\nabout 2,low\n", (), "has 'about 2' in row 3"),
        ("a,g\n", (), "rows of data"),
        ("a,g\n1,low\n", ("--copy", "id"), "--copy names 'id'"),
        ("a,g\n1,low\n", ("--model", "full"), "--model must be one of"),
        ("a,g\n1,low\n", ("--level", "95"), "below 1"),
    ],
)
def test_bad_input_gets_one_message(predict, text, flags, message):
    saved("y ~ a + g", trial())
    done = predict(text, *flags)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--save", "./data.csv"), "would overwrite the data"),
        (("--save", "absent/../data.csv"), "would overwrite the data"),
        (("--save", "results/"), "it is a folder"),
        (("--save", "soft"), "would overwrite the data"),
        (("--save", "hard"), "would overwrite the data"),
        (("--save", "out", "--checkpoint", "out"), "would overwrite the file of --save"),
        (("--save", "absent/out"), "there is no folder"),
        (("--save", "."), "it is a folder"),
        (("--save", "-"), "not standard output"),
    ],
)
def test_a_bad_destination_is_refused_before_the_fit(run, hald, tmp_path, flags, message):
    hald.to_csv(data := tmp_path / "data.csv", index=False)
    (tmp_path / "soft").symlink_to(data)
    os.link(data, "hard")
    done = run("fit", "data.csv", "y ~ a formula that is never read", *flags)
    assert done.status == 2
    assert message in done.err


def test_data_on_standard_input_is_not_overwritten(hald, tmp_path):
    hald.to_csv(data := tmp_path / "data.csv", index=False)
    command = [sys.executable, "-m", "bayesift", "fit", "-", "y ~ .", "--save", "data.csv"]
    with data.open() as source:
        done = subprocess.run(command, stdin=source, capture_output=True, text=True)
    assert "would overwrite the data" in done.stderr


def test_a_column_that_was_fitted_as_text_is_text_in_new_rows(run, predict, hald):
    hald.assign(item=(["1.1", "1.2"] * 7)[:13]).to_csv("codes.csv", index=False)
    run("fit", "codes.csv", "y ~ x1 + C(item)", "--text", "item", "--save", "saved")
    assert len(table(predict("x1,item\n7,1.1\n"))) == 1
    assert "'1.10'" in predict("x1,item\n7,1.10\n").err


def test_a_single_column_may_follow_the_row_labels_of_r(predict, hald):
    expected = saved("y ~ x1", hald).predict({"x1": [10, 20]})
    done = predict('"x1"\n"1" 10\n"2" 20\n\n', "--no-interval")
    assert table(done).to_dict("list") == {"mean": expected.tolist()}
