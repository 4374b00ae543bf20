from dataclasses import replace

import numpy as np
import pytest
from designs import build, reloaded

from bayesift.design import Response, build_design
from bayesift.errors import InputError


@pytest.mark.parametrize(
    ("no", "yes", "event", "reported"),
    [
        (0, 1, None, None),
        (False, True, None, None),
        ("No", "Yes", None, "Yes"),
        ("no", "YES", None, "YES"),
        ("well", "ill", "ill", "ill"),
        (1, 2, 2, "2"),
        (2.0, 1.0, "1.0", "1"),
        (1, 2, "2", "2"),
        (True, False, False, "0"),
        (False, True, "TRUE", "1"),
    ],
)
def test_two_values_become_zero_and_one(data, no, yes, event, reported):
    expected = data.y > 0
    data["y"] = np.where(expected, yes, no)
    design = build("y ~ a", data, binary=True, event=event)
    assert design.event == reported
    np.testing.assert_array_equal(design.rows().response, expected)
    np.testing.assert_array_equal(design.rows(data[expected], response=True).response, 1)


def test_grouped_rows_reduce_like_the_rows_written_out(data):
    formula = "y ~ bs(a, df=5) + I(center(b)**2) + g"
    grouped = build(formula, data, frequencies="k")
    expanded = build(formula, data.loc[data.index.repeat(data.k)])
    assert grouped.observations == expanded.observations == data.k.sum()
    ours, theirs = grouped.reduction, expanded.reduction
    np.testing.assert_allclose(abs(ours.factor), abs(theirs.factor), atol=1e-12)
    np.testing.assert_allclose(ours.scale, theirs.scale)


def test_trials_count_as_observations(data):
    data["y"], data["f"] = data.k // 2, 2
    design = build("y ~ a", data, binary=True, trials="k", frequencies="f", offset="log(b)")
    assert design.observations == 2 * data.k.sum()
    rows = design.rows()
    np.testing.assert_array_equal(np.c_[rows.response, rows.trials], data[["y", "k"]])
    np.testing.assert_allclose(rows.offset, np.log(data.b))
    assert design.rows(data[["a", "b"]]).trials.tolist() == [1] * 60
    with pytest.raises(InputError, match="no column 'k'"):
        design.rows(data[["y", "a", "b"]], response=True)


def test_a_binary_response_may_lie_in_the_base(data):
    reduction = build("I(h == 'u') ~ a", data, binary=True, always="h").reduction
    np.testing.assert_allclose(np.linalg.norm(reduction.factor, axis=0), 1)


@pytest.mark.parametrize(
    ("response", "options", "message"),
    [
        ("h", {"binary": True}, "event="),
        ("h", {"binary": True, "event": "U"}, "Did you mean 'u'"),
        ("g", {"binary": True}, "3 different values"),
        ("k", {"binary": True}, "trials="),
        ("I(k > 0)", {"binary": True}, "constant"),
        ("k", {"binary": True, "trials": "k"}, "constant"),
        ("I(k + 1)", {"binary": True, "trials": "k"}, "successes from 0 to 'k'"),
        ("I(1 / k)", {"binary": True, "trials": "k"}, "whole number"),
        ("I(-k)", {"binary": True, "trials": "k"}, "from 0"),
        ("y", {"event": 1}, "event is for"),
        ("y", {"weights": "c"}, "weights cannot be negative.*'c'"),
        ("y", {"weights": "g"}, "weights must be numbers"),
        ("y", {"frequencies": "b"}, "whole numbers.*weights="),
        ("y", {"offset": "g"}, "offset 'g' must be"),
        ("y", {"offset": "log(k - 1)"}, "infinite"),
        ("I(2 * b - c)", {"always": ["b", "c"]}, "fitted exactly by 'b', 'c'"),
        ("I(exp(log(b * 7)))", {"offset": "b * 7"}, "fitted exactly by"),
    ],
)
def test_a_bad_outcome_is_named(data, response, options, message):
    with pytest.raises(InputError, match=message):
        build(f"{response} ~ a", data, **options)


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_a_proportion_times_its_trials_is_whole_up_to_rounding(data, precision):
    successes = np.arange(60) % 50
    data = data.assign(n=49, p=(successes / 49).astype(precision))
    design = build("p * n ~ a", data, binary=True, trials="n")
    np.testing.assert_array_equal(design.rows().response, successes)
    with pytest.raises(InputError, match=r"whole number of successes.*but is 0\.98 "):
        build("p * n ~ a", data.assign(p=0.02), binary=True, trials="n")


class Survival(Response):
    is_numeric = False

    @staticmethod
    def split(text):
        return text.strip().removeprefix("Surv(").removesuffix(")").split(",")

    def learn(self, table, event, predictors):
        self.values(table)
        return self

    def values(self, table, dtype=np.float64):
        pairs = np.column_stack([each.value(table, dtype) for each in self.variables])
        if (pairs[:, 0] <= 0).any():
            raise InputError("Times must be positive.")
        return pairs


class Labels(Response):
    is_numeric = False

    def learn(self, table, event, predictors):
        return replace(self, classes=self.variables[0].levels)


def test_a_reader_may_take_several_columns(data):
    design = reloaded(build_design("Surv(b, k > 2) ~ .", data, reader=Survival))
    assert [term.name for term in design.terms] == ["y", "a", "c", "g", "h"]
    np.testing.assert_array_equal(design.rows().response, np.c_[data.b, data.k > 2])
    np.testing.assert_array_equal(design.rows(data[:2], response=True).response[:, 0], data.b[:2])
    with pytest.raises(InputError, match="positive"):
        design.rows(data.assign(b=0), response=True)


def test_a_reader_may_take_many_labels(data):
    design = reloaded(build_design("C(g, levels=['r', 'p', 'q']) ~ a", data, reader=Labels))
    assert (design.response.classes, design.event) == (("r", "p", "q"), None)
    assert design.rows(data[:3], response=True).response.tolist() == [1, 2, 0]
