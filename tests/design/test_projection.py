import itertools
import tracemalloc

import mpmath
import numpy as np
import pandas as pd
import pytest
from designs import build

from bayesift.design import limits

# Longley (1967), as in NIST's Statistical Reference Datasets, with the deflator times ten.
LONGLEY = np.array(
    [
        [60323, 830, 234289, 2356, 1590, 107608, 1947],
        [61122, 885, 259426, 2325, 1456, 108632, 1948],
        [60171, 882, 258054, 3682, 1616, 109773, 1949],
        [61187, 895, 284599, 3351, 1650, 110929, 1950],
        [63221, 962, 328975, 2099, 3099, 112075, 1951],
        [63639, 981, 346999, 1932, 3594, 113270, 1952],
        [64989, 990, 365385, 1870, 3547, 115094, 1953],
        [63761, 1000, 363112, 3578, 3350, 116219, 1954],
        [66019, 1012, 397469, 2904, 3048, 117388, 1955],
        [67857, 1046, 419180, 2822, 2857, 118734, 1956],
        [68169, 1084, 442769, 2936, 2798, 120445, 1957],
        [66513, 1108, 444546, 4681, 2637, 121950, 1958],
        [68655, 1126, 482704, 3813, 2552, 123366, 1959],
        [69564, 1142, 502601, 3931, 2514, 125368, 1960],
        [69331, 1157, 518173, 4806, 2572, 127852, 1961],
        [70551, 1169, 554894, 4007, 2827, 130081, 1962],
    ]
)


def residual_length(reduction, columns):
    """What is left of the last column after the others."""
    return abs(np.linalg.qr(reduction.factor[:, list(columns)], mode="r")[-1, -1])


@pytest.mark.parametrize("rows", [60, 14])
@pytest.mark.parametrize("piece", [50, 2**18])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "b", "frequencies": "k", "offset": "a**2"},
        {"always": ["c", "C(g, Treatment('q'))", "h"], "weights": "b"},
        {"always": ["C(g, Sum)", "h:c"]},
    ],
)
def test_the_reduction_matches_dense_least_squares(data, options, piece, rows, monkeypatch):
    monkeypatch.setattr(limits, "PIECE_CELLS", piece)
    rng = np.random.default_rng(2)
    data = data.assign(**{f"x{j}": rng.normal(j, size=60) for j in range(15)})
    data = data.sample(1200 if rows == 60 else rows, replace=rows == 60, random_state=0)
    design = build("y ~ . - g + a*b", data, **options)
    fitted, reduction = design.rows(), design.reduction
    root = np.sqrt(fitted.weights * fitted.frequencies)[:, None]
    base = fitted.base().toarray()
    columns = np.c_[fitted.candidates(), fitted.response - fitted.offset]
    fit = np.linalg.lstsq(base * root, columns * root)[0]
    residuals = (columns - base @ fit) * root
    scale = np.linalg.norm(residuals, axis=0)
    inverse = np.linalg.inv((base * root).T @ (base * root))

    width = columns.shape[1]
    assert reduction.factor.shape == (min(len(data), width), width)
    assert reduction.factor.flags.f_contiguous
    assert len(data) < width or not np.tril(reduction.factor, -1).any()
    close = {"rtol": 1e-9, "atol": 1e-11}
    unit = residuals / scale
    np.testing.assert_allclose(reduction.factor.T @ reduction.factor, unit.T @ unit, **close)
    np.testing.assert_allclose(reduction.scale, scale, **close)
    np.testing.assert_allclose(reduction.base_fit, fit, **close)
    np.testing.assert_allclose(reduction.base_variance, np.diag(inverse), **close)
    leverage = ((base @ inverse) * base).sum(axis=1)
    np.testing.assert_allclose(reduction.base_leverage(fitted.base()), leverage, **close)
    white = reduction.base_noise(rng, 20_000) @ np.linalg.cholesky(np.linalg.inv(inverse))
    np.testing.assert_allclose(white.T @ white / 20_000, np.eye(len(inverse)), atol=0.05)


def assert_matches_exact_arithmetic(design, columns, y, fixed=0):
    """n/2·log RSS of every subset, against normal equations in 120 digits."""
    with mpmath.workdps(120):
        full = mpmath.matrix([[1, *row, last] for row, last in zip(columns, y, strict=True)])
        gram, count = full.T * full, len(design.terms)

        def determinant(kept):
            return mpmath.det(mpmath.matrix([[gram[i, j] for j in kept] for i in kept]))

        for size in range(count + 1):
            for subset in itertools.combinations(range(count), size):
                kept = [*range(fixed + 1), *(fixed + 1 + j for j in subset)]
                exact = determinant([*kept, gram.rows - 1]) / determinant(kept)
                ours = residual_length(design.reduction, [*subset, -1]) * design.reduction.scale[-1]
                assert len(y) / 2 * abs(mpmath.log(ours**2 / exact)) < 1e-7


def test_longley_is_accurate():
    data = pd.DataFrame(LONGLEY, columns=list("yabcdef"))
    design = build("y ~ .", data)
    assert_matches_exact_arithmetic(design, LONGLEY[:, 1:].tolist(), LONGLEY[:, 0].tolist())


@pytest.mark.parametrize(
    ("powers", "fixed"), [("123456", 0), ("654321", 0), ("415263", 0), ("123456", 3)]
)
def test_a_raw_polynomial_in_years_is_accurate_and_of_full_rank(powers, fixed):
    years = np.arange(1900, 2021)
    y = np.round(1000 * np.sin(years / 11) + np.random.default_rng(3).normal(0, 100, len(years)))
    terms = [f"I(year**{power})" for power in powers]
    design = build("y ~ " + "+".join(terms), {"y": y, "year": years}, always=terms[:fixed])
    columns = [[year ** int(power) for power in powers] for year in years.tolist()]
    assert_matches_exact_arithmetic(design, columns, y.tolist(), fixed)
    every = range(len(design.terms) + 1)
    for j in every:
        alone = residual_length(design.reduction, [*(i for i in every if i != j), j])
        assert alone > design.reduction.tolerance[j]


def test_near_copies_are_accurate(data):
    data = data.assign(b=data.a + 1e-11 * data.b, c=data.c + 1e6)
    design = build("y ~ a + b + c", data)
    assert_matches_exact_arithmetic(design, data[["a", "b", "c"]].to_numpy().tolist(), list(data.y))


def test_refinement_does_not_move_a_step():
    x = np.arange(1, 61) / 10
    rng = np.random.default_rng(0)
    data = {"x": x, "near": x + 1e-9 * rng.normal(size=60), "y": rng.normal(size=60)}
    design = build("y ~ x + near + floor(x * 30 / 9)", data)
    assert design.reduction.scale[2] == pytest.approx(np.floor(x * 30 / 9).std() * 60**0.5)


@pytest.mark.parametrize("order", list(itertools.permutations("abs")))
@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e6, 0), (1e-6, 0), (1, 1e6), (1e-3, 1e7)])
def test_a_sum_is_dependent_in_any_order_units_and_shifts(data, order, unit, shift):
    data["a"] = data.a * unit + shift
    data["s"] = (data.a + data.b) * 1e9
    design = build(f"y ~ {'+'.join(order)} + c", data)
    assert f"{order[2]!r} are linearly dependent" in design.notes[0]
    for size in (2, 3, 4):
        for columns in itertools.permutations(range(4), size):
            if not {0, 1, 2} <= set(columns[:-1]):
                left = residual_length(design.reduction, columns)
                dependent = left < design.reduction.tolerance[columns[-1]]
                assert dependent == ({0, 1, 2} <= set(columns))


def test_an_exact_fit_falls_under_the_last_tolerance(data):
    data["y"], data["a"] = data.a - data.b, data.a + 1e6
    reduction = build("y ~ a + b + c", data).reduction
    assert residual_length(reduction, [0, 1, 3]) < reduction.tolerance[-1] < 1e-6


def test_units_and_shifts_do_not_matter(data):
    plain = build("y ~ a + b + c", data).reduction
    changed = data.assign(a=data.a * 1e9, b=data.b * 1e-9, c=data.c + 1e6)
    factor = build("y ~ a + b + c", changed).reduction.factor
    np.testing.assert_allclose(abs(factor), abs(plain.factor), atol=1e-9)


def traced(*arguments, **options):
    tracemalloc.start()
    try:
        return build(*arguments, **options), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_thousands_of_fixed_effects_are_absorbed():
    rng, rows = np.random.default_rng(4), 20_000
    data = pd.DataFrame({"y": rng.normal(size=rows), "x": rng.normal(size=rows)})
    data["firm"] = np.arange(rows) % 5000
    design, peak = traced("y ~ x", data, always="C(firm)")
    assert peak < 5000**2 * 8 / 20
    means = data.groupby("firm")[["x", "y"]].mean().to_numpy()
    expected = np.r_[means[:1], means[1:] - means[0]]
    np.testing.assert_allclose(design.reduction.base_fit, expected, atol=1e-12)
    np.testing.assert_allclose(design.reduction.base_leverage(design.rows().base()), 0.25)


@pytest.mark.parametrize(("shape", "copies"), [((300_000, 21), 1.5), ((1000, 10_000), 2.4)])
def test_memory_stays_near_the_size_of_the_data(shape, copies):
    values = np.random.default_rng(5).normal(size=shape)
    values[:, 1], values[0, 2] = 1, np.nan
    design, peak = traced("0 ~ .", pd.DataFrame(values, copy=False), missing="drop")
    assert len(design.terms) == shape[1] - 2
    assert peak < copies * values.nbytes
