from dataclasses import dataclass

import naive
import numpy as np
import pandas as pd
import pytest
import released

import bayesift as bs
from bayesift.archive import Format
from bayesift.design import build_design
from bayesift.methods import Enumerate
from bayesift.methods.enumeration import batches
from bayesift.model_priors import Bernoulli, Uniform
from bayesift.priors import GPrior
from bayesift.running import Call, Runner, checkpoint
from bayesift.spaces import Subsets

# BayesVarSel 2.4.5 on Hald's data, with g = n and beta-binomial models.
INCLUSION = [0.90192448, 0.68958311, 0.46527614, 0.63292646]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.fixture
def arguments(hald):
    data = hald.assign(w=np.arange(1, 14), f=list("abcabcabcabca"))
    return {"formula": "y ~ x1 + x2 + x3 + f", "data": data, "prior": GPrior(10)}


@pytest.fixture
def runner_for(hald, path):
    design = build_design("y ~ .", hald)
    return lambda **options: Runner(checkpoint=path, call=Call("fit", design, **options))


def assert_refused(path, message, **arguments):
    before = path.read_bytes()
    with pytest.raises(bs.InputError, match=message):
        bs.fit(**arguments, checkpoint=path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"prior": GPrior(10.5)}, r"prior\.g was 10 and is now 10\.5"),
        ({"prior": None}, "prior was GPrior and is now Robust"),
        ({"model_prior": Uniform()}, "model_prior was BetaBinomial"),
        ({"space": Subsets(requires={"x2": "x1"})}, r"space\.requires was None"),
        ({"method": Enumerate(keep=5)}, r"method\.keep was 1000"),
        ({"formula": "y ~ x1 + x2 + log(x3) + f"}, "candidate terms differs"),
        ({"formula": "y ~ x2 + x1 + x3 + f"}, "candidate terms differs"),
        ({"formula": "log(y) ~ x1 + x2 + x3 + f"}, "the response was 'y'"),
        ({"always": "x4"}, "always was"),
        ({"weights": "w"}, "weights was None"),
        ({"frequencies": "w"}, "frequencies was None"),
        ({"offset": "x1"}, "offset was None"),
    ],
)
def test_other_options_are_refused_by_name(path, arguments, change, message):
    bs.fit(**arguments, checkpoint=path)
    assert_refused(path, message, **arguments | change)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.assign(y=np.nextafter(data["y"], np.inf)),
        lambda data: data.assign(f=list("bacabcabcabca")),
        lambda data: data.rename(columns={"x1": "x2", "x2": "x1"}),
        lambda data: data[:-1],
    ],
)
def test_other_data_are_refused(path, arguments, change):
    bs.fit(**arguments, checkpoint=path)
    assert_refused(path, "the data differ", **arguments | {"data": change(arguments["data"])})


def test_the_same_call_may_be_spelt_otherwise(path, arguments):
    odds = {"x1": 0.2, "x2": 0.3, "x3": 0.4, "f": 0.5}
    first = bs.fit(**arguments, model_prior=Bernoulli(odds), checkpoint=path)
    data = arguments["data"].set_axis(range(50, 63)).astype({"x1": float, "f": "category"})
    again = bs.fit(
        "y~x1+x2+x3+f",
        data.drop(columns="w").iloc[:, ::-1],
        prior=GPrior(np.float64(10)),
        model_prior=Bernoulli(dict(reversed(odds.items()))),
        method=Enumerate(),
        threads=1,
        progress=False,
        checkpoint=str(path),
    )
    pd.testing.assert_series_equal(again.inclusion, first.inclusion, check_exact=True)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: b"",
        lambda content: b"y,x\n1,2\n",
        lambda content: content[:-1],
        lambda content: content[:200] + bytes([content[200] ^ 1]) + content[201:],
    ],
)
def test_a_damaged_or_foreign_file_is_refused(path, arguments, spoil):
    bs.fit(**arguments, checkpoint=path)
    path.write_bytes(spoil(path.read_bytes()))
    assert_refused(path, "damaged or cut short. It was left as it is", **arguments)


def test_a_checkpoint_without_its_parts_is_refused(path, arguments):
    Format("checkpoint", 1).write(path, {"call": {}, "stages": {"": ["absent"]}}, {})
    assert_refused(path, "is damaged", **arguments)


@pytest.mark.parametrize(
    ("name", "message"), [("absent/run", "there is no folder"), (".", "it is a folder")]
)
def test_a_path_that_cannot_be_written_is_refused_first(
    tmp_path, arguments, monkeypatch, name, message
):
    monkeypatch.delattr(Runner, "map")
    with pytest.raises(bs.InputError, match=message):
        bs.fit(**arguments, checkpoint=tmp_path / name)


def test_what_is_no_path_is_refused(arguments):
    with pytest.raises(bs.InputError, match="checkpoint must be the path of a file, not True"):
        bs.fit(**arguments, checkpoint=True)


def test_a_call_that_did_no_work_leaves_no_file_in_the_way(path):
    with pytest.raises(bs.InputError, match="too many to enumerate"):
        bs.fit("y ~ .", naive.correlated(1, 100, 70), method=Enumerate(), checkpoint=path)
    assert list(path.parent.iterdir()) == []


def test_a_space_that_is_now_cut_otherwise_is_refused(path, hald, monkeypatch):
    arguments = {"formula": "y ~ .", "data": hald, "prior": GPrior(), "method": Enumerate()}
    with monkeypatch.context() as patch:
        patch.setattr(batches, "_SECONDS_PER_TASK", 1e-9)  # one model a part
        patch.setattr(batches, "_FEWEST_MODELS", 1)
        released.interrupted(lambda **more: bs.fit(**arguments, **more), path, after=6)
    assert_refused(path, "divides these models in another way", **arguments)


def test_each_stage_resumes_its_own_state(runner_for):
    def stages(runner):
        return [runner, runner.stage("a"), runner.stage("b"), runner.stage("a").stage("b")]

    with runner_for() as runner:
        for number, stage in enumerate(stages(runner)):
            assert stage.restore() is None
            stage.save(lambda number=number: {"number": np.array(number)})
    with runner_for() as runner:
        assert [stage.restore()["number"] for stage in stages(runner)] == [0, 1, 2, 3]


def test_a_forgotten_stage_or_restore_fails_even_without_a_checkpoint():
    with Runner() as runner:
        with pytest.raises(RuntimeError, match="before save"):
            runner.save(dict)
        runner.restore()
        runner.save(pytest.fail)  # With nowhere to keep a state, none is made.
        with pytest.raises(RuntimeError, match=r"its own runner\.stage"):
            runner.restore()


def test_writes_are_spaced_and_the_last_state_is_kept_as_it_was(runner_for, path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_SECONDS_BETWEEN_WRITES", 1e6)
    state = {"count": np.zeros(1)}
    with runner_for() as runner:
        runner.restore()
        for _ in range(3):
            state["count"] += 1
            runner.save(lambda: state)
        state["count"] += 0.5
        assert runner_for().restore()["count"] == 1
    assert runner_for().restore()["count"] == 3


def test_a_failing_disk_does_not_end_the_run(path, hald, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.warns(UserWarning, match="No space left on device. The checkpoint is not up to"):
        post = bs.fit("y ~ .", hald, prior=GPrior(), checkpoint=path)
    np.testing.assert_allclose(post.inclusion, INCLUSION, atol=1e-7)
    assert list(path.parent.iterdir()) == []


def test_more_time_or_a_newer_option_at_its_default_is_the_same_call(runner_for):
    @dataclass
    class Method:
        max_seconds: float

    with runner_for(method=Method(1)) as runner:
        runner.restore()
        runner.save(lambda: {"done": np.array(5)})

    @dataclass
    class Method:
        max_seconds: float
        newer: int = 3

    assert runner_for(method=Method(60)).restore() == {"done": 5}
    with pytest.raises(bs.InputError, match=r"method\.newer was not set and is now 4"):
        runner_for(method=Method(1, newer=4))
