"""Sampled fits with 500 rows, ten signals and up to 100,000 columns, beside millipede.

    python benchmarks/sampling_wide.py --millipede PYTHON

PYTHON is an interpreter that has millipede-regression. Each fit runs in a process of its own, so
that its peak memory can be read. The settings are the defaults, so the widest fit takes minutes.
"""

import argparse
import json
import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd

ROWS, SIGNALS, MILLIPEDE_STEPS = 500, 10, 500
TRUE_TERMS = [f"x{j}" for j in range(SIGNALS)]


def simulate(columns):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((columns + 1, ROWS))
    values[-1] += 0.5 * values[:SIGNALS].sum(axis=0)
    return pd.DataFrame(values.T, columns=[*(f"x{j}" for j in range(columns)), "y"], copy=False)


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def fit_bayesift(columns):
    import bayesift as bs  # millipede's interpreter lacks it.
    from bayesift.methods.sampling.birth_death import BirthDeath
    from bayesift.methods.sampling.sampler import Segment

    bs.fit("y ~ .", simulate(60))  # Compile.
    before, data = peak_bytes(), simulate(columns)
    start = time.perf_counter()
    post = bs.fit("y ~ .", data)
    seconds, peak = time.perf_counter() - start, peak_bytes()

    sampler, steps = BirthDeath(post._problem.evidence, post._problem.space, {}), 1000
    state = sampler.state_at(np.arange(SIGNALS), np.random.default_rng(0))
    sampler.warm_up()
    start = time.perf_counter()
    sampler(Segment(state, np.array([steps])), np.zeros(1, np.bool_))
    return {
        "seconds": seconds,
        "selected": list(post.median_model.terms),
        "converged": post.converged,
        "memory": (peak - before) / (8 * data.size),
        "step": (time.perf_counter() - start) / steps,
    }


def fit_millipede(columns):
    from millipede import NormalLikelihoodVariableSelector

    data = simulate(columns)
    start = time.perf_counter()
    selector = NormalLikelihoodVariableSelector(data, "y", S=SIGNALS)
    selector.run(T=MILLIPEDE_STEPS - 100, T_burnin=100, verbosity=None, seed=0)
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "selected": list(selector.pip.index[selector.pip >= 0.5])}


def in_process(python, tool, columns):
    command = [python, __file__, "--child", tool, "--columns", str(columns)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def found(result):
    right = len({*result["selected"]} & {*TRUE_TERMS})
    return f"{right} of {SIGNALS}, and {len(result['selected']) - right} others"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--millipede", metavar="PYTHON")
    parser.add_argument("--columns", type=int, nargs="+", default=[10_000, 30_000, 100_000])
    parser.add_argument("--child", choices=["bayesift", "millipede"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    first = arguments.columns[0]
    if arguments.child:
        print(json.dumps((fit_bayesift if arguments.child == "bayesift" else fit_millipede)(first)))
        return

    print(
        "| columns | seconds | converged | selected | peak memory / data, the data included "
        "| ns a step and column |\n| ---: | ---: | --- | --- | ---: | ---: |"
    )
    results = {}
    for columns in arguments.columns:
        own = results[columns] = in_process(sys.executable, "bayesift", columns)
        print(
            f"| {columns:,} | {own['seconds']:.1f} | {own['converged']} | {found(own)} "
            f"| {own['memory']:.2f} | {1e9 * own['step'] / columns:.0f} |",
            flush=True,
        )
    if arguments.millipede is None:
        print("\nmillipede is absent: name an interpreter that has it with --millipede.")
        return
    peer = in_process(arguments.millipede, "millipede", first)
    print(
        f"\nAt {first:,} columns, {MILLIPEDE_STEPS} millipede steps took {peer['seconds']:.1f} s "
        f"({peer['seconds'] / results[first]['seconds']:.1f}× as long) and selected {found(peer)}."
    )


if __name__ == "__main__":
    main()
