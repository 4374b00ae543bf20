"""What fit_summary makes of honest z scores, of a flipped sign, and of a reference panel.

    python benchmarks/summaries.py

The genotypes are sums of two rows of susieR's N3finemapping, in a window of 200 variants.
"""

import argparse
import warnings
from collections import Counter

import numpy as np
from credible_sets import blocks, genotypes, respond

import bayesift as bs

COLUMNS, SIGNALS = 200, np.array([10, 8, 6])
CASES = {  # rows, the panel's rows, decimals, and whether the largest z is flipped
    "same rows, 150 of them, 3 decimals": (150, 0, 3, False),
    "same rows, 2 decimals": (10_000, 0, 2, False),
    "same rows, 4 decimals": (10_000, 0, 4, False),
    "the largest z flipped": (10_000, 0, 4, True),
    "a panel of 150": (10_000, 150, 6, False),
    "a panel of 500": (10_000, 500, 6, False),
    "a panel of 5,000": (10_000, 5000, 6, False),
}


def columns(rng, rows, real):
    if real is None:
        return blocks(rng, 0.9, rows, COLUMNS)
    window = real[:, (start := rng.integers(real.shape[1] - COLUMNS)) : start + COLUMNS]
    return window[rng.integers(len(real), size=(2, rows))].sum(axis=0)


def outcome(rng, real, rows, panel, decimals, is_flipped):
    x = columns(rng, rows + panel, real)
    x = x[:, (np.ptp(x[:rows], axis=0) > 0) & (np.ptp(x[-panel:], axis=0) > 0)]
    _, y, true = respond(rng, x[:rows], rng.choice(x.shape[1], 3, replace=False), SIGNALS)
    r = np.corrcoef(x[:rows].T, y)[-1, :-1]
    z = r * np.sqrt((rows - 2) / (1 - r**2))
    z[np.abs(z).argmax()] *= -1 if is_flipped else 1
    given = {"z": z.round(decimals), "correlation": np.corrcoef(x[-panel:].T).round(decimals)}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            method = bs.methods.Sample(tolerance=0.02, max_seconds=2)
            sets = bs.fit_summary(n=rows, **given, method=method, threads=1).credible_sets()
        except bs.InputError:
            return Counter(refused=1)
    if caught:
        return Counter(warned=1)
    false = sum({f"x{j}" for j in true}.isdisjoint(terms) for terms in sets["terms"])
    return Counter(fitted=1, sets=len(sets), false=false)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=10, help="data sets of each kind")
    count, kinds = parser.parse_args().count, (None, genotypes())
    print("| statistics | refused | warned of | fitted | their false sets |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for label, case in CASES.items():
        rngs = [(np.random.default_rng(seed), real) for seed in range(count) for real in kinds]
        seen = sum((outcome(rng, real, *case) for rng, real in rngs), Counter())
        print(
            f"| {label} | {seen['refused']} | {seen['warned']} | {seen['fitted']} "
            f"| {seen['false']} of {seen['sets']} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
