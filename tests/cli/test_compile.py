import subprocess
import sys

PROGRAM = """
import contextlib
import bayesift as bs
from bayesift.cli import main
from bayesift.kernels.cache import DiskCache

with contextlib.suppress(SystemExit):
    main(["compile"])
load = DiskCache.load_overload  # A kernel that the command left out asks the cache first.
DiskCache.load_overload = lambda *arguments: print(arguments[0]._function) or load(*arguments)

crime, pima, fls = map(bs.datasets.load, ["uscrime_log", "pima", "fls"])
for post in [
    bs.fit("y ~ .", fls),
    bs.fit("y ~ (M + Ed + Po1 + Ineq + Prob)**2", crime, prior=bs.priors.GPrior()),
    bs.fit("y ~ .", crime, method=bs.methods.Certify(), always="So", weights="Pop"),
    bs.fit("type ~ .", pima, family="binomial", method=bs.methods.Sample()),
    bs.fit("npreg ~ age + type", pima, family="negative_binomial"),
    bs.fit("type ~ glu + (1 | age)", pima, family="binomial"),
    bs.fit("bmi ~ skin + age", pima, family="student_t"),
]:
    str(post), post.predict_interval(), post.best_model.coefficients
bs.search("type ~ .", pima, family="binomial")
print("done")
"""


def test_nothing_is_left_to_compile():
    lines = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).splitlines()
    assert lines[0].startswith("bayesift is compiled")
    assert lines[1:] == ["done"]
