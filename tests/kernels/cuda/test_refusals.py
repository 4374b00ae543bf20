import importlib.util
import subprocess
import sys

import naive
import numpy as np
import pytest

import bayesift as bs
from bayesift.methods import Enumerate
from bayesift.model_priors import BySize
from bayesift.spaces import Listed, Nested, Subsets

DATA = naive.correlated(0, 60, 4)
CUDA = Enumerate(device="cuda")
NOISE = np.random.default_rng(0).standard_normal(60)


@pytest.mark.parametrize(
    ("formula", "data", "settings", "message"),
    [
        ("y ~ .", DATA.assign(f=list("abc") * 20), {}, "several columns, such as 'f'"),
        ("y ~ .", DATA.assign(y=DATA.y > 0), {"family": "binomial"}, "needs the Gaussian family"),
        ("y ~ x0 * x1", DATA, {}, "need other terms, such as 'x0:x1'"),
        ("y ~ .", DATA, {"space": Subsets(requires={"x1": ["x0"]})}, "such as 'x1'"),
        ("y ~ .", DATA, {"space": Nested()}, "need other terms"),
        ("y ~ .", DATA, {"space": Listed([["x0"], ["x1"]])}, "list of models"),
        ("y ~ .", naive.correlated(0, 60, 51), {}, "at most 50 candidate terms, not 51"),
        ("y ~ .", naive.correlated(0, 9, 8), {}, "more rows than columns"),
        ("y ~ .", DATA.assign(z=DATA.x0 + DATA.x1), {}, "other columns determine exactly"),
        ("y ~ .", DATA.assign(z=DATA.x0 + DATA.x1 + 1e-5 * NOISE), {}, "sixth digit"),
        ("y ~ .", naive.chained(7), {}, "sixth digit"),
        ("y ~ .", DATA, {"model_prior": BySize([1])}, "only the base model"),
        ("y ~ .", DATA.assign(y=DATA.x0 + 1e-5 * NOISE), {}, "sixth digit"),
        ("y ~ .", DATA.assign(y=DATA.x0 - DATA.x2), {}, "exact linear function of 'x0', 'x2'"),
        ("y ~ .", DATA.assign(y=DATA.x0 - DATA.x2), {"space": Subsets(max_size=1)}, "fit exactly"),
    ],
)
def test_what_the_kernel_cannot_do(formula, data, settings, message):
    with pytest.raises(bs.InputError, match=message):
        bs.fit(formula, data, method=CUDA, **settings)


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.raises(bs.InputError, match=r'pip install "bayesift\[cuda\]"'):
        bs.fit("y ~ .", DATA, method=CUDA)


def test_without_a_gpu(no_gpu):
    cause = "no NVIDIA GPU" if importlib.util.find_spec("numba_cuda") else "numba-cuda"
    with pytest.raises(bs.InputError, match=cause):
        no_gpu(bs.fit, "y ~ .", DATA, method=CUDA)


def test_the_cpu_does_not_import_cuda():
    code = "import sys, bayesift as bs; bs.methods.Enumerate(); print('numba.cuda' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
