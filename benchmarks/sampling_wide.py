"""Default fits of wide data: beside susieR, logistic beside Gaussian, and a million columns.

    python benchmarks/sampling_wide.py [susie] [logistic] [coverage] [million] [--seeds 3]

Both tools use every core. Compiling, and handing the data to R, are not counted.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import peers

import bayesift as bs

SHAPES = ["500x10000", "5000x5000", "500x100000"]
LOGISTIC_SHAPES = [(500, 2000), (1000, 10_000)]
SIGNALS = np.array([10, -9, 8, 7, -6, 5])  # about their z scores

SUSIE = """
arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.integer(arguments[2])
data <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), rows)
x <- data[, -ncol(data)]
invisible(susieR::susie(x[, 1:20], data[, ncol(data)]))
cat(system.time(susieR::susie(x, data[, ncol(data)]))[["elapsed"]])
"""
FINE_MAPPING = """
data(N3finemapping, package = "susieR")
writeBin(c(N3finemapping$X, N3finemapping$Y), commandArgs(trailingOnly = TRUE))
"""


def blocks(seed, rows, columns, is_binary=False):
    """Blocks of 25 columns, whose neighbours are correlated 0.9."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(columns, rows))
    for j in range(columns):
        if j % 25:
            x[j] = 0.9 * x[j - 1] + np.sqrt(0.19) * x[j]
    signal = SIGNALS @ x[rng.choice(columns, 6, replace=False)] / np.sqrt(rows)
    y = 1 * (rng.logistic(size=rows) < 2 * signal) if is_binary else signal + rng.normal(size=rows)
    return pd.DataFrame(x.T).add_prefix("x").assign(y=y)


def in_r(script, *arguments):
    command = ["Rscript", "-e", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def fine_mapping(folder):
    """susieR's own genotypes, with each of their two responses."""
    in_r(FINE_MAPPING, folder / "n3")
    values = np.fromfile(folder / "n3").reshape(-1, 574).T
    return [pd.DataFrame(values[:, :-2]).add_prefix("x").assign(y=y) for y in values.T[-2:]]


def timed(action, *arguments, **options):
    start = time.perf_counter()
    return action(*arguments, **options), time.perf_counter() - start


def seconds_to_fit(data, **options):
    post, seconds = timed(bs.fit, "y ~ .", data, progress=False, **options)
    assert post.converged
    return post, seconds


def listed(values):
    return ", ".join(f"{value:.2f}" for value in values)


def beside_susie(shapes, seeds):
    if not peers.find(("susieR",)):
        return
    str(seconds_to_fit(blocks(0, 300, 400))[0])  # Compile.
    print("\n| data | bayesift, s | susieR, s | ratio | printing / fitting |")
    print("| --- | --- | --- | ---: | ---: |")
    with tempfile.TemporaryDirectory() as name:
        for shape in shapes:
            tables, times = (blocks(s, *map(int, shape.split("x"))) for s in range(seeds)), []
            for data in fine_mapping(Path(name)) if shape == "N3finemapping" else tables:
                post, own = seconds_to_fit(data)
                data.to_numpy().T.tofile(path := Path(name) / "data")
                times.append((own, timed(str, post)[1], float(in_r(SUSIE, path, len(data)))))
            own, printing, peer = np.transpose(times)
            ratios = f"{own.sum() / peer.sum():.2f} | {printing.sum() / own.sum():.2f}"
            print(f"| {shape} | {listed(own)} | {listed(peer)} | {ratios} |", flush=True)


def logistic(seeds):
    print("\n| data | logistic, s | Gaussian, s | ratio |\n| --- | --- | --- | ---: |")

    def both(seed, shape):
        binary = seconds_to_fit(blocks(seed, *shape, is_binary=True), family="binomial")
        return binary[1], seconds_to_fit(blocks(seed, *shape))[1]

    both(0, (300, 400))  # Compile.
    for shape in LOGISTIC_SHAPES:
        binary, plain = np.transpose([both(seed, shape) for seed in range(seeds)])
        cells = f"{listed(binary)} | {listed(plain)} | {binary.sum() / plain.sum():.2f}"
        print(f"| {shape[0]}x{shape[1]} | {cells} |", flush=True)


def coverage(seeds):
    """Five default runs of each data set, against one with a fifth of the tolerance."""
    print("\n| data | within 2 errors | the same, for inclusion over 0.01 | largest miss |")
    print("| --- | ---: | ---: | ---: |")
    for family in ("gaussian", "binomial"):
        covered, is_large, misses = [], [], []
        for seed in range(seeds):
            data = blocks(seed, 500, 2000, is_binary=family == "binomial")
            long, _ = seconds_to_fit(data, family=family, method=bs.methods.Sample(0.001), seed=99)
            for post, _ in (seconds_to_fit(data, family=family, seed=run) for run in range(5)):
                misses.append(miss := (post.inclusion - long.inclusion).abs())
                covered.append(miss < 2 * np.hypot(post.inclusion_error, long.inclusion_error))
                is_large.append(long.inclusion > 0.01)
        shares = f"{np.mean(covered):.1%} | {np.mean(covered, where=is_large):.1%}"
        print(f"| {family}, 500x2000 | {shares} | {np.max(misses):.4f} |", flush=True)


def genotypes(seed, rows, columns):
    """Counts of 0 to 2, in runs of 25 that mostly repeat their neighbour."""
    rng, x = np.random.default_rng(seed), np.empty((rows, columns), np.int8)
    for row in x:
        is_new = (rng.random(columns, np.float32) < 0.1) | (np.arange(columns) % 25 == 0)
        row[:] = rng.integers(3, size=columns, dtype=np.int8)[np.cumsum(is_new) - 1]
    signal = x[:, rng.choice(columns, 6, replace=False)] @ SIGNALS / np.sqrt(rows * 2 / 3)
    return x, signal + rng.normal(size=rows)


def fit_genotypes(seed, columns):
    bs.fit_arrays(*genotypes(0, 300, 8000), progress=False)  # Compile.
    x, y = genotypes(seed, 1000, columns)
    post, seconds = timed(bs.fit_arrays, x, y, progress=False)
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit, post.converged


def million(seeds):
    """Each fit has a process of its own, whose peak memory includes the data and Python."""
    print("\n| seed | 100,000 columns, s | 1,000,000, s | ratio | peak memory / data | converged |")
    print("| ---: | ---: | ---: | ---: | ---: | --- |")
    for seed in range(seeds):
        commands = ([sys.executable, __file__, "--child", f"{seed}", f"{10**k}"] for k in (5, 6))
        (tenth, *_), (whole, peak, converged) = map(
            json.loads, map(subprocess.check_output, commands)
        )
        cells = f"{tenth:.1f} | {whole:.1f} | {whole / tenth:.1f} | {peak / 1e9:.2f}"
        print(f"| {seed} | {cells} | {converged} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["susie", "logistic", "coverage", "million"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--shapes", nargs="+", default=[*SHAPES, "N3finemapping"])
    parser.add_argument("--child", type=int, nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        print(json.dumps(fit_genotypes(*arguments.child)))
        return
    if "million" in arguments.parts:  # First, as a child inherits this process's peak memory.
        million(arguments.seeds)
    if "susie" in arguments.parts:
        beside_susie(arguments.shapes, arguments.seeds)
    if "logistic" in arguments.parts:
        logistic(arguments.seeds)
    if "coverage" in arguments.parts:
        coverage(arguments.seeds)


if __name__ == "__main__":
    main()
