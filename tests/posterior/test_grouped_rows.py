import numpy as np
import pytest
from trial import trial

import bayesift as bs

FITS = {
    "frequencies": ("y", {"frequencies": "size", "offset": "c", "always": "b"}),
    "trials": ("successes", {"family": "binomial", "trials": "size"}),
}


@pytest.mark.parametrize(
    ("kind", "scale"),
    [("frequencies", "difference"), ("trials", "difference"), ("trials", "ratio")],
)
def test_grouped_rows_count_as_if_written_out(kind, scale):
    response, options = FITS[kind]
    data = trial()
    post = bs.fit(f"{response} ~ a + b", data, **options)
    a, b = data[:3].assign(size=[1, 9, 0]), data[3:6].assign(size=[7, 1, 2])
    written = (each.loc[each.index.repeat(each["size"])].drop(columns="size") for each in (a, b))
    np.testing.assert_allclose(post.contrast(a, b, scale), post.contrast(*written, scale), 1e-6)


@pytest.mark.parametrize("loss", ["squared", "log"])
def test_a_choice_counts_grouped_rows_too(loss):
    data = trial()
    post, at = bs.fit("y ~ a + b", data, frequencies="size"), data[:3].assign(size=[1, 9, 0])
    written = at.loc[at.index.repeat(at["size"])].drop(columns="size")
    found, expected = (post.choose(loss, at=each).choice.expected_loss for each in (at, written))
    assert found == pytest.approx(expected)


def test_typical_rows_may_have_any_frequency():
    data = trial()
    post, a, b = bs.fit("y ~ a", data, frequencies="size"), data[:2], data[2:3]
    found = post.contrast(a.assign(size=3.7), b.assign(size=np.nan))
    np.testing.assert_allclose(found, post.contrast(a[["a"]], b[["a"]]))


def test_rows_that_stand_for_nothing_are_refused():
    data = trial()
    with pytest.raises(bs.InputError, match="above 0"):
        bs.fit("y ~ a", data, frequencies="size").contrast(data, data.assign(size=0))
