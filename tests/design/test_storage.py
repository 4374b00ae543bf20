import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from designs import build

from bayesift.design import Design, Response
from bayesift.errors import InputError


def through_a_file(design):
    meta, arrays = design.to_stored()
    file = io.BytesIO()
    np.savez(file, **arrays)
    file.seek(0)
    meta = json.loads(json.dumps(meta, allow_nan=False, sort_keys=True))
    return Design.from_stored(meta, dict(np.load(file, allow_pickle=False)), type(design.response))


@pytest.mark.parametrize("restore", [through_a_file, lambda each: pickle.loads(pickle.dumps(each))])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ .", {"weights": "b", "always": ["g", "a"]}),
        ("y ~ g*h + poly(a, 2):C(k, Sum) + cr(b, df=4) + {`print(1)`^2}", {"offset": "log(b)"}),
        ("h ~ bs(a, df=4) + cc(b, 3, constraints='center')", {"binary": True, "event": "u"}),
        ("I(k // 2) ~ scale(a) + b + twin", {"binary": True, "trials": "k", "always": "g:h"}),
    ],
)
def test_a_design_comes_back_exactly(data, formula, options, restore):
    data = data.rename(columns={"c": "print(1)"}).assign(twin=data.b * 2, constant=1)
    data.loc[104, "a"] = np.nan
    design = build(formula, data, missing="drop", **options)
    loaded = restore(design)
    fields = "formula response_name event missing terms always base_names candidate_names"
    for name in f"{fields} observations dropped_rows not_estimable copies notes".split():
        assert getattr(loaded, name) == getattr(design, name)
    for name in ("factor", "scale", "tolerance", "base_fit", "base_variance"):
        assert np.array_equal(getattr(loaded.reduction, name), getattr(design.reduction, name))
    for new in (None, data[::7]):
        ours, theirs = loaded.rows(new, response=True), design.rows(new, response=True)
        assert np.array_equal(ours.candidates(), theirs.candidates())
        assert np.array_equal(ours.base().toarray(), theirs.base().toarray())
        for name in ("index", "response", "offset", "weights", "trials"):
            assert np.array_equal(getattr(ours, name), getattr(theirs, name))


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"r{i}" for i in range(60)], name="who"),
        pd.Index([1, "a", 2.5] * 20),
        pd.Index([1, None] * 30, dtype="Int64"),
        pd.date_range("2020", periods=60),
        pd.date_range("2020", periods=60, tz="Europe/Rome", name="day"),
        pd.period_range("2020", periods=60, freq="M"),
        pd.CategoricalIndex(["b", "a"] * 30, categories=["b", "a"], ordered=True),
        pd.MultiIndex.from_product([["a", "b"], range(30)], names=["firm", "year"]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_the_index_comes_back(data, index):
    loaded = through_a_file(build("y ~ a", data.set_axis(index))).rows().index
    assert loaded.equals(index)
    assert (loaded.dtype, loaded.names) == (index.dtype, index.names)


def test_a_stored_expression_passes_the_allow_list_again(data, capsys):
    meta, arrays = build("y ~ log(b)", data).to_stored()
    edited = json.loads(json.dumps(meta).replace("log(b)", "print(b)"))
    with pytest.raises(InputError, match=r"cannot call print\(\)"):
        Design.from_stored(edited, arrays, Response)
    assert not capsys.readouterr().out


def test_a_missing_or_shortened_part_is_reported(data):
    meta, arrays = build("y ~ a + g", data, always=["h", "b"]).to_stored()
    for key in meta:
        with pytest.raises(InputError, match="damaged"):
            Design.from_stored({name: meta[name] for name in meta if name != key}, arrays, Response)
    for key in arrays:
        with pytest.raises(InputError, match="damaged"):
            Design.from_stored(meta, arrays | {key: arrays[key][..., :-1]}, Response)
