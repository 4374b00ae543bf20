import copy
import dataclasses
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal
from trial import FAMILIES, trial

import bayesift as bs
from bayesift import model_priors, priors, spaces
from bayesift.archive import Format
from bayesift.files.results import FORMAT
from bayesift.methods.mc3 import MC3
from bayesift.methods.sampling import Sample
from bayesift.migrations import upgrade_result
from bayesift.problem import Problem, Settings
from bayesift.tally import Outcome

DATA = Path(__file__).parents[1] / "data"
STORED = DATA / "0.1.0" / "gaussian.bayesift"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.bayesift"


def assert_comes_back(post, path, new):
    post.save(path)
    loaded = bs.load(path)
    assert loaded._problem.settings == post._problem.settings
    assert (loaded.exactness, loaded.converged) == (post.exactness, post.converged)
    assert str(loaded) == str(post)
    np.testing.assert_equal(loaded.diagnostics, post.diagnostics)
    for table in (
        lambda each: each.predict(),
        lambda each: each.predict_interval(new),
        lambda each: each.log_predictive_density(new),
        lambda each: each.highest_model.predict_interval(new),
        lambda each: each.inclusion_error,
        lambda each: each.coefficients,
        lambda each: each.models,
        lambda each: each.draws(5),
    ):
        assert_frame_equal(pd.DataFrame(table(loaded)), pd.DataFrame(table(post)), check_exact=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_comes_back_exactly(family, path):
    response, options = FAMILIES[family]
    post = bs.fit(f"{response} ~ a * g + bs(b, df=4)", trial(), always="C(k)", **options)
    assert_comes_back(post, path, trial(6, seed=1))


@pytest.mark.parametrize(
    "options",
    [
        {"prior": priors.EmpiricalBayes("global"), "model_prior": model_priors.BySize([1, 2, 1])},
        {"prior": priors.Independent({"x1": 1, "x2": 2, "x3": 0.5, "x4": 0.1})},
        {"prior": priors.Independent("empirical"), "space": spaces.Nested()},
        {"prior": priors.IntrinsicBayesFactor(50), "seed": 3},
        {"prior": priors.BIC(), "space": spaces.Listed([[], "x1", {"x1", "x2"}], [1, 2, 3])},
        {"space": spaces.Subsets(requires={"x2": "x1"}, max_size=3)},
        {"model_prior": model_priors.Bernoulli({"x1": 0.9, "x2": 0.5, "x3": 0.2, "x4": 0.1})},
        {"method": bs.methods.Enumerate(keep=2)},
    ],
    ids=str,
)
def test_every_kind_of_setting_comes_back(hald, options, path):
    assert_comes_back(bs.fit("y ~ .", hald, **options), path, hald[:3])


@pytest.mark.parametrize(
    "method",
    [
        bs.methods.Certify(),
        bs.methods.Certify(max_seconds=1e-9),
        Sample(tolerance=0.05),
        MC3(iterations=2000),
    ],
    ids=str,
)
def test_every_method_comes_back_exactly(method, path):
    crime = bs.datasets.load("uscrime_log")
    assert_comes_back(bs.fit("y ~ .", crime, method=method), path, crime[:3])


def test_a_sampled_glm_comes_back_exactly(path):
    response, options = FAMILIES["poisson"]
    method = MC3(iterations=400)
    post = bs.fit(f"{response} ~ a * g + b", trial(), method=method, **options)
    assert_comes_back(post, path, trial(3, seed=1))


def test_numpy_numbers_in_settings_are_saved_as_numbers(hald, path):
    prior, space = priors.GPrior(np.float32(0.5)), spaces.Subsets(max_size=np.int64(2))
    (post := bs.fit("y ~ .", hald, prior=prior, space=space)).save(path)
    assert bs.load(path)._problem.settings == post._problem.settings


def test_a_wide_fit_with_dropped_rows_and_odd_names_comes_back(path):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 10)))
    data = data.set_axis(["y", "<script>", "=1+1", "print(1)", "é`", *"abcde"], axis=1)
    data = data.assign(twin=2 * data.a, constant=1.0).set_axis(list("rstuvwxyz"))
    data.loc["s", "a"] = np.nan
    assert_comes_back(bs.fit("y ~ .", data, missing="drop"), path, data[:4])


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020", periods=13, tz="dateutil/Europe/Rome"),
        pd.interval_range(0, 13),
        pd.Index(pd.date_range("2020", periods=13).date),
        pd.Index(pd.date_range("2020", periods=13).date, dtype="date32[pyarrow]"),
    ],
    ids=lambda index: type(index[0]).__name__,
)
def test_unusual_row_labels_do_not_keep_a_file_from_opening(hald, index, path):
    post = bs.fit("y ~ .", hald.set_axis(index))
    post.save(path)
    loaded = bs.load(path).predict()
    assert loaded.tolist() == post.predict().tolist()
    assert all(a == b or a == str(b) for a, b in zip(loaded.index, index, strict=True))


def test_a_new_field_of_a_result_needs_a_place_in_the_file():
    stored = {
        Outcome: "tally exactness inclusion_error account converged diagnostics "
        "has_final_moments adjustment",
        Settings: "family prior model_prior space seed",
        Problem: "design settings space evidence tuned errors tables",
        bs.Posterior: "_problem _outcome _threads _is_quiet",  # The last two are of one run only.
    }
    for kind, names in stored.items():
        assert [field.name for field in dataclasses.fields(kind)] == names.split()


def test_a_term_that_is_kept_out_and_fits_exactly_comes_back_unscored(path):
    data = trial().assign(y=lambda d: np.exp(d.a))
    post = bs.fit("y ~ a + b", data, family="gamma", space=spaces.Listed([[], ["b"]]))
    assert np.isnan(post.coefficients.loc["a", "mean_if_included"])
    assert_comes_back(post, path, data[:3])


def test_a_loaded_result_saves_to_the_same_bytes(path, tmp_path):
    bs.load(STORED).save(path)
    bs.load(path).save(again := tmp_path / "again")
    assert again.read_bytes() == path.read_bytes()


def test_a_failed_save_leaves_the_old_file(hald, path):
    class Own(priors.GPrior):
        pass

    path.write_text("old")
    with pytest.raises(bs.InputError, match="prior is a Own of your own"):
        bs.fit("y ~ .", hald, prior=Own()).save(path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


def test_a_file_cut_short_or_with_a_wrong_bit_is_refused_or_unharmed(hald, path):
    post = bs.fit("y ~ .", hald)
    post.save(path)
    whole = path.read_bytes()
    for end in range(0, len(whole), 211):
        path.write_bytes(whole[:end])
        with pytest.raises(bs.InputError, match="damaged or cut short"):
            bs.load(path)
    for at in range(0, len(whole), 53):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        if loaded := opened(path):
            assert_series_equal(loaded.predict(), post.predict(), check_exact=True)


def opened(path):
    try:
        return bs.load(path)
    except bs.InputError as error:
        refusal = str(error)
    assert path.name in refusal
    return None


@pytest.fixture(scope="module")
def contents():
    return upgrade_result(FORMAT.read(STORED))


def test_other_kinds_and_later_formats_are_named(contents, path):
    Format("result", FORMAT.version + 1).write(path, contents.meta, contents.arrays)
    with pytest.raises(bs.InputError, match="Upgrade bayesift"):
        bs.load(path)
    with pytest.raises(bs.InputError, match="checkpoint, not a result"):
        bs.load(STORED.with_name("hald.checkpoint"))
    with pytest.raises(bs.InputError, match="not a bayesift result"):
        bs.load(DATA / "longley.csv")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"class": "Horseshoe"}, "the prior 'Horseshoe'"),
        ({"class": "builtins.print"}, "the prior 'builtins.print'"),
        ({"class": "fixed"}, "the prior 'fixed'"),
        ({"arguments": {"tail": 2}}, "the argument 'tail'"),
    ],
)
def test_only_public_classes_are_looked_up(contents, path, change, named):
    meta = copy.deepcopy(contents.meta)
    meta["settings"]["prior"] |= change
    FORMAT.write(path, meta, contents.arrays)
    with pytest.raises(bs.InputError, match=re.escape(named) + ".*Upgrade"):
        bs.load(path)


def test_a_pickled_array_is_refused(path):
    with zipfile.ZipFile(STORED) as old:
        members = {name: old.read(name) for name in old.namelist()}
    del members["outcome/mean.npy"]
    with zipfile.ZipFile(path, "w") as new:
        for name, content in members.items():
            new.writestr(name, content)
        with new.open("outcome/mean.npy", "w") as member:
            np.save(member, np.array([{}], dtype=object))
    with pytest.raises(bs.InputError, match="damaged"):
        bs.load(path)


def test_an_array_that_is_absent_or_of_the_wrong_shape_or_type_is_refused(contents, path):
    for name, array in contents.arrays.items():
        rest = {key: each for key, each in contents.arrays.items() if key != name}
        wrong = [rest, rest | {name: array[None]}, rest | {name: array.astype(str)}]
        if array.ndim and name != "design/factor":  # Its rows may be any number.
            wrong.append(rest | {name: array[1:]})
        for arrays in wrong:
            FORMAT.write(path, contents.meta, arrays)
            assert opened(path) is None, name


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("outcome/sample_models", value) for value in (9, -2, -1, 2**31 - 1)),
        ("outcome/top_models", 99),
        ("outcome/top_log_weights", np.nan),
        ("outcome/inclusion", 1.5),
        ("outcome/mean", np.inf),
        ("design/codes_0", 7),
        ("design/codes_0", -1),
        ("design/numbers", np.nan),
        ("design/factor", np.nan),
        ("design/group_indices", 99),
    ],
)
def test_a_value_out_of_range_is_refused(contents, path, name, value):
    array = contents.arrays[name].copy()
    array[..., 0] = value
    FORMAT.write(path, contents.meta, contents.arrays | {name: array})
    with pytest.raises(bs.InputError, match="is damaged"):
        bs.load(path)


def variables(design):
    return design["layout"]["variables"]


@pytest.mark.parametrize(
    "change",
    [
        lambda design: design.update(observations=10**6),
        lambda design: design.update(missing="ignore"),
        lambda design: design["layout"].update(offset=[]),
        lambda design: [each["levels"].extend(each["levels"]) for each in variables(design)],
        lambda design: design["layout"]["candidates"][-1].update(kept=[99]),
        lambda design: design["layout"]["candidates"][-1].update(variables=[-1]),
        lambda design: [each.update(reference=9) for each in variables(design)],
        lambda design: [each.update(state=[]) for each in variables(design)],
        lambda design: [each.update(basis=10**12) for each in variables(design)],
    ],
)
def test_a_design_that_contradicts_itself_is_refused(contents, path, change):
    meta = copy.deepcopy(contents.meta)
    change(meta["design"])
    FORMAT.write(path, meta, contents.arrays)
    with pytest.raises(bs.InputError, match="is damaged"):
        bs.load(path)
