import formulaic
import numpy as np
import pytest
from designs import build

import bayesift as bs
from bayesift.spaces import Listed, Subsets


@pytest.mark.parametrize(
    ("terms", "child", "parents"),
    [
        ("poly(a, 2) + g + a:g", "a:g", ("g", "poly(a, 2)")),
        ("a:g + g + bs(a, df=4)", "a:g", ("g", "bs(a, df=4)")),
        ("a + g + center(a):g", "center(a):g", ("g", "a")),
        ("C(k) + k:g", "k:g", ("C(k)",)),
        ("bs(a, df=4) + a:g + a:h", "a:h", ("bs(a, df=4)",)),
        ("poly(a, 2, raw=True):b + a:b:h", "a:b:h", ("poly(a, 2, raw=True):b",)),
        ("bs(a, df=4) + a*g", "bs(a, df=4)", ("a",)),
        ("C(k) + k*c", "C(k)", ("k",)),
        ("a + I(a**2) + g + poly(a, 2):g", "poly(a, 2):g", ("g", "a", "I(a**2)")),
        ("late*a + C(k)", "C(k)", ("late",)),
        ("log(b) + g + b:g", "b:g", ("g",)),
        ("bs(log(b), df=4) + b*g", "bs(log(b), df=4)", ()),
    ],
)
def test_the_model_with_every_term_is_the_one_that_least_squares_fits(data, terms, child, parents):
    data["late"] = 1 * (data.k > 2)
    design = build(f"y ~ {terms}", data)
    assert {term.name: term.parents for term in design.terms}[child] == parents
    columns = np.asarray(formulaic.model_matrix(terms, data, context={}))
    estimates, _, rank, _ = np.linalg.lstsq(columns, data.y, rcond=1e-10)
    share = np.var(data.y - columns @ estimates) / np.var(data.y)
    post = bs.fit(f"y ~ {terms}", data, prior=bs.priors.BIC())
    expected = -len(data) / 2 * np.log(share) - (rank - 1) / 2 * np.log(len(data))
    assert post.model(list(post.inclusion.index)).log_bayes_factor == pytest.approx(expected)


@pytest.mark.parametrize("heredity", ["strong", "weak", "none"])
@pytest.mark.parametrize("terms", ["bs(a, df=4) + h + a:h", "bs(a, df=4) + a*h"])
def test_a_curve_and_an_interaction_are_both_found(data, terms, heredity, tmp_path):
    data["y"] += 2 * data.a**2 + 4 * data.a * (data.h == "v")
    bs.fit(f"y ~ {terms}", data, space=Subsets(heredity)).save(tmp_path / "fit")
    assert (bs.load(tmp_path / "fit").inclusion[["bs(a, df=4)", "a:h"]] > 0.999).all()


def test_a_line_and_a_curve_are_alternatives_unless_one_requires_the_other(data):
    formula, curve = "y ~ a + poly(a, 2)", "poly(a, 2)"
    assert build(formula, data).terms[1].parents == ()
    post = bs.fit(formula, data, space=Subsets("none", requires={curve: "a"}))
    expected = bs.fit("y ~ a + I(a**2)", data, space=Subsets(requires={"I(a**2)": "a"}))
    np.testing.assert_allclose(post.inclusion, expected.inclusion)
    assert "'a' overlaps 'poly(a, 2)', and so counts as its parent." in str(post)


@pytest.mark.parametrize(
    ("terms", "shared"),
    [
        ("a:g + a:h", "a"),
        ("g/a + h/poly(a, 2)", "a"),
        ("h + C(k) + g:h + g:C(k)", "g"),
        ("a + b + a:b:g + a:b:h", "a:b"),
        ("poly(a, 2) + cr(a, df=4) + a:g", "a"),
        ("C(k) + late:h", "late"),
    ],
)
def test_interactions_that_share_an_absent_term_ask_for_it(data, terms, shared):
    data["late"] = 1 * (data.k > 2)
    with pytest.raises(bs.InputError, match=f"Add '{shared}' to the formula"):
        build(f"y ~ {terms}", data)
    assert not any("dependent" in n for n in build(f"y ~ {terms} + {shared}", data).notes)


def test_few_rows_are_not_taken_for_a_shared_term(data):
    design = build("y ~ a + a:g:h + a:C(k):C(c > 0)", data[24:36])
    assert [term.parents for term in design.terms] == [(), ("a",), ("a",)]


def test_a_term_that_another_spans_whole_stays_its_rival(data):
    data["north"], data["latitude"] = np.where(data.k > 2, "yes", "no"), data.k**2
    data["place"] = 2 * data.k + (data.h == "u")
    design = build("y ~ C(place) + latitude:north", data)
    assert [(len(term.columns), term.parents) for term in design.terms] == [(7, ()), (2, ())]


def test_copies_are_found_first(data):
    data["code"], data["twin"] = data.k.astype(str) + "th", data.g.str.upper()
    design = build("y ~ C(k) + code + k*c + a:g + a:twin", data)
    assert design.copies == {"code": "C(k)", "a:twin": "a:g"}


@pytest.mark.parametrize("terms", ["poly(a, 2) + a:{}", "a:{}"])
def test_the_reference_level_is_the_baseline_of_slopes(data, terms):
    factor = "C(g, Treatment('q'))"
    data["y"] = 1e-6 * data.y + data.a**2 + data.a * data.g.map({"p": 1, "q": 2, "r": 5})
    always = () if "poly" in terms else "poly(a, 2)"
    post = bs.fit(f"y ~ {terms.format(factor)}", data, always=always)
    found = post.coefficients["mean"].tail(2).to_dict()
    assert found == pytest.approx({f"a:{factor}[p]": -1, f"a:{factor}[r]": 3}, abs=1e-4)


def test_listed_models_keep_all_their_columns(data):
    post = bs.fit("y ~ poly(a, 2) + a:g + a:h", data, space=Listed(["a:g", "a:h", "poly(a, 2)"]))
    alone = bs.fit("y ~ a:g", data).model(["a:g"])
    assert post.model(["a:g"]).log_bayes_factor == pytest.approx(alone.log_bayes_factor)
