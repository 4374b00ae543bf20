"""How often the default settings are right, on simulated data that can mislead a prior.

python benchmarks/defaults.py [--count N]
"""

import argparse
import time

import numpy as np
import pandas as pd

import bayesift as bs

NOISE_SHAPES = [(30, 25), (100, 70), (100, 90), (100, 1000)]


def table(x, **more):
    return pd.DataFrame(x).add_prefix("x").assign(**more)


def pure_noise(rng, rows, columns):
    return bs.fit("y ~ .", table(rng.normal(size=(rows, columns)), y=rng.normal(size=rows)))


def twenty_signals(rng):
    x = rng.normal(size=(200, 1000))
    return bs.fit("y ~ .", table(x, y=x[:, :20].sum(axis=1) + rng.normal(size=200)))


def two_periods(rng, groups=200):
    group = np.repeat(np.arange(groups), 2)
    x = rng.normal(size=(len(group), 8))
    y = 0.3 * x[:, 0] + rng.normal(size=groups)[group] + rng.normal(size=len(group))
    return bs.fit("y ~ .", table(x, y=y, group=group), always="C(group)")


def report(name, count, signals, fit, *arguments):
    start = time.perf_counter()
    fits = (fit(np.random.default_rng(seed), *arguments) for seed in range(count))
    inclusion = np.array([post.inclusion for post in fits])
    true, noise = np.split(inclusion > 0.5, [signals], axis=1)
    print(
        f"| {name} | {count} | {f'{true.mean():.0%}' if signals else ''} | {noise.mean():.2%} "
        f"| {1 - noise.any(axis=1).mean():.0%} | {inclusion.sum(axis=1).mean():.2f} "
        f"| {(time.perf_counter() - start) / count:.2f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=50, help="data sets of each kind")
    count = parser.parse_args().count
    print(
        "| data | sets | signals over ½ | noise terms over ½ | sets with none | mean size "
        "| seconds a fit |\n| --- |" + " ---: |" * 6
    )
    for rows, columns in NOISE_SHAPES:
        report(f"pure noise, {rows} × {columns:,}", count, 0, pure_noise, rows, columns)
    report("twenty signals, 200 × 1,000", max(count // 10, 1), 20, twenty_signals)
    report("a panel of two periods", 4 * count, 1, two_periods)


if __name__ == "__main__":
    main()
