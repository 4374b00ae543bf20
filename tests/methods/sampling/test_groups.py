import numpy as np
import pytest

from bayesift.methods.sampling import groups

NONE = np.empty(0, np.int64)


def unit_columns(x, y):
    data = np.column_stack([x, y])
    data -= data.mean(axis=0)
    return data / np.linalg.norm(data, axis=0)


def rss(data, columns):
    return 1 - ((np.linalg.qr(data[:, columns])[0].T @ data[:, -1]) ** 2).sum()


def test_elimination_agrees_with_refitting_every_smaller_model(monkeypatch):
    monkeypatch.setattr(groups, "_PANEL", 5)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 14)) + rng.normal(size=(60, 1))
    data, left = unit_columns(x, x[:, :4].sum(axis=1) + rng.normal(size=60)), set(range(14))
    for column, loss, before in zip(*groups._backward(data, np.arange(14)), strict=True):
        assert column == min(left, key=lambda j: rss(data, [*left - {j}]))
        assert before == pytest.approx(rss(data, [*left]))
        left.remove(column)
        assert before + loss == pytest.approx(rss(data, [*left]))
    assert not left


@pytest.mark.parametrize(("rows", "columns"), [(400, 100), (200, 190), (200, 1500)])
def test_finds_two_totals_with_their_parts_beside_an_exact_dependence(rows, columns):
    rng = np.random.default_rng(1)
    x, remainders = rng.normal(size=(rows, columns)), rng.normal(size=(2, rows))
    x[:, 3] = x[:, :3] @ [1, 0.3, -2] + 0.02 * remainders[0]
    x[:, 16] = x[:, 10:16].sum(axis=1) + 0.05 * remainders[1]
    x[:, 22] = x[:, 20] + x[:, 21]
    data = unit_columns(x, [2, 1.5] @ remainders + rng.normal(size=rows))
    found = [{*group} for group in groups.joint_groups(data, NONE, rows - 1)]
    assert {0, 1, 2, 3} in found
    assert {*range(10, 17)} in found


def test_the_columns_that_others_explain_are_pursued_first(monkeypatch):
    rng = np.random.default_rng(2)
    x, remainder = rng.normal(size=(300, 1000)), rng.normal(size=300)
    x[:, 999] = x[:, :5].sum(axis=1) + 0.05 * remainder
    monkeypatch.setattr(groups, "_PURSUIT_FLOPS", 20 * x.size)
    data = unit_columns(x, remainder + rng.normal(size=300))
    assert {*groups.joint_groups(data, NONE, 299)[0]} == {0, 1, 2, 3, 4, 999}
