"""Every method gives the very same result wherever it runs, and however it is interrupted."""

import os
import pickle
import signal
import subprocess
import sys

import naive
import pytest
from running_jobs import wait_until

import bayesift as bs
from bayesift.methods import Enumerate
from bayesift.methods.certify import Certify
from bayesift.priors import EmpiricalBayes, GPrior, Independent, IntrinsicBayesFactor, Robust
from bayesift.running import Runner, remote
from bayesift.running.workers import Workers


def call(terms, entry="fit", rows=60, **options):
    data = naive.correlated(1, rows, terms)
    return entry, {"formula": "y ~ .", "data": data, "prior": GPrior()} | options


# One line adds a method. Each call must save at least four times.
CALLS = {
    "enumerate by tree": call(26, method=Enumerate()),
    "enumerate by batches": call(9, method=Enumerate()),
    "certify": call(24, method=Certify(1e-4)),
    "enumerate and tune": call(6, method=Enumerate(), prior=EmpiricalBayes("global")),
    "search": call(20, "search"),
    "sample": call(12, method=bs.methods.Sample()),
}


def run(name, **resources):
    entry, arguments = CALLS[name]
    return getattr(bs, entry)(**arguments, **resources)


def after_each_save(monkeypatch, action):
    """Call `action` with the number of saves so far."""
    save, saves = Runner.save, []

    def save_and_act(self, make_state):
        save(self, make_state)
        saves.append(None)
        action(len(saves))

    monkeypatch.setattr(Runner, "save", save_and_act)


def count_tasks(monkeypatch):
    send, tasks = Workers._send_ahead, []

    def counted(self, sent, pending):
        for oldest in send(self, sent, pending):
            tasks.append(None)
            yield oldest

    monkeypatch.setattr(Workers, "_send_ahead", counted)
    return tasks


@pytest.fixture(scope="module", params=CALLS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def expected(name):
    return run(name, threads=1)


@pytest.mark.parametrize("kind", ["threads", "processes", "client"])
def test_any_executor_gives_the_local_result(name, expected, kind, request):
    naive.assert_identical(run(name, executor=request.getfixturevalue(kind)), expected)


def test_a_run_outlives_the_workers_that_hold_its_data(name, expected, client, monkeypatch):
    pids, killed = client.run(os.getpid), []

    def kill(saves):
        if saves == 1:
            holders = {worker for each in client.who_has().values() for worker in each}
            for worker in holders or pids:
                os.kill(pids[worker], signal.SIGKILL)
                killed.append(worker)

    after_each_save(monkeypatch, kill)
    naive.assert_identical(run(name, executor=client), expected)
    wait_until(lambda: len(workers := client.nthreads().keys()) == 2 and not workers & set(killed))


def test_ctrl_c_loses_no_saved_work(name, expected, tmp_path, monkeypatch):
    tasks, path = count_tasks(monkeypatch), tmp_path / "checkpoint"
    run(name)
    unbroken = len(tasks)

    def interrupt(saves):
        if saves in (1, 2, 4):
            raise KeyboardInterrupt

    after_each_save(monkeypatch, interrupt)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            run(name, checkpoint=path, threads=2)
    naive.assert_identical(run(name, checkpoint=path, threads=3), expected)
    assert len(tasks) == 2 * unbroken

    naive.assert_identical(run(name, checkpoint=path), expected)
    assert len(tasks) == 2 * unbroken  # A finished checkpoint leaves nothing to do.


KILLED = """
import pickle, sys, threading
import bayesift as bs
from bayesift.running import Runner

def save_then_hang(self, make_state, save=Runner.save, saves=[]):
    save(self, make_state)
    saves.append(None)
    if len(saves) == 3:
        print("midway", flush=True)
        threading.Event().wait()

Runner.save = save_then_hang
entry, arguments = pickle.load(sys.stdin.buffer)
getattr(bs, entry)(**arguments, checkpoint=sys.argv[1])
"""


def test_a_killed_run_resumes(name, expected, tmp_path, monkeypatch):
    path, pipes = tmp_path / "checkpoint", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", KILLED, path], **pipes) as victim:
        try:
            pickle.dump(CALLS[name], victim.stdin)
            victim.stdin.close()
            assert victim.stdout.readline() == b"midway\n"
        finally:
            victim.kill()
    assert victim.returncode == -signal.SIGKILL
    tasks = count_tasks(monkeypatch)
    naive.assert_identical(run(name, checkpoint=path), expected)
    resumed = len(tasks)
    run(name)
    assert 0 < resumed < len(tasks) - resumed


@pytest.mark.parametrize("prior", [Robust(), Independent(0.5), IntrinsicBayesFactor(samples=50)])
def test_a_gaussian_job_leaves_the_rows_behind(prior, each_plan, processes, monkeypatch):
    pack, pickled = remote.PickledJob.of, []
    monkeypatch.setattr(
        remote.PickledJob, "of", lambda job: pickled.append(pack(job)) or pickled[-1]
    )
    data = naive.correlated(2, 400, 4).assign(f=list("ab") * 200)
    arguments = {
        "formula": "y ~ x0 + log(x1**2) + poly(x2, 2) + x3*f",
        "data": data,
        "prior": prior,
    }
    naive.assert_identical(bs.fit(**arguments, executor=processes), bs.fit(**arguments))
    (parcel,) = pickled
    assert not any(value.tobytes() in parcel.content for value in data[["x0", "y"]].to_numpy().flat)


def test_a_logistic_model_runs_elsewhere_and_resumes(processes, tmp_path):
    data = naive.correlated(3, 80, 5).assign(y=lambda data: data["y"] > 1)
    arguments = {"formula": "y ~ .", "data": data, "family": "binomial"}
    local = bs.fit(**arguments)
    naive.assert_identical(
        bs.fit(**arguments, executor=processes, checkpoint=tmp_path / "run"), local
    )
    naive.assert_identical(bs.fit(**arguments, checkpoint=tmp_path / "run"), local)


def test_a_pickled_result_keeps_its_rows(hald):
    post = bs.fit("y ~ .", hald)
    assert pickle.loads(pickle.dumps(post)).predict().equals(post.predict())
