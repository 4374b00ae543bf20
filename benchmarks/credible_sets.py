"""How often 95% credible sets hold a true column, and how many signals they find, beside susieR.

    python benchmarks/credible_sets.py

Both tools have their defaults, and the same data. The genotypes are susieR's N3finemapping.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import peers

import bayesift as bs

ROWS, COLUMNS, BLOCK = 500, 1000, 25

_SUSIE = """
suppressMessages(library(susieR))
for (path in sort(Sys.glob("*.bin"))) {
    numbers <- readBin(path, "double", file.size(path) / 8)
    data <- matrix(numbers[-1], nrow = numbers[1])
    fit <- suppressMessages(susie(data[, -1], data[, 1]))
    writeLines(vapply(fit$sets$cs, paste, "", collapse = " "), paste0(path, ".sets"))
}
"""
_GENOTYPES = 'data(N3finemapping, package = "susieR"); writeBin(c(N3finemapping$X), "x")'


def in_r(script, folder):
    subprocess.run(["Rscript", "-e", script], cwd=folder, check=True, capture_output=True)


def genotypes():
    with tempfile.TemporaryDirectory() as folder:
        in_r(_GENOTYPES, folder)
        return np.fromfile(Path(folder) / "x").reshape(1001, 574).T


def blocks(rng, correlation, rows=ROWS, columns=COLUMNS):
    """Each block is a chain, whose neighbours have that correlation."""
    x = rng.normal(size=(columns, rows))
    for j in np.flatnonzero(np.arange(columns) % BLOCK):
        x[j] = correlation * x[j - 1] + np.sqrt(1 - correlation**2) * x[j]
    return x.T


def respond(rng, x, true, z_scores):
    """Each true column's effect is so many standard errors, with a random sign."""
    effects = rng.choice([-1, 1], len(true)) * z_scores / np.sqrt(len(x))
    return x, x[:, true] / x[:, true].std(axis=0) @ effects + rng.normal(size=len(x)), true


def scenarios(real):
    def apart(rng):
        true = rng.choice(COLUMNS, 6, replace=False)
        return respond(rng, blocks(rng, 0.9), true, np.arange(10, 4, -1))

    def tight(rng):
        true = rng.choice(COLUMNS, 4, replace=False)
        return respond(rng, blocks(rng, 0.99), true, rng.uniform(3, 9, 4))

    def together(rng):
        true = BLOCK * rng.integers(COLUMNS // BLOCK) + rng.choice(BLOCK, 3, replace=False)
        return respond(rng, blocks(rng, 0.9), true, rng.uniform(6, 12, 3))

    def genetic(rng):
        true = rng.choice(real.shape[1], rng.integers(1, 6), replace=False)
        return respond(rng, real, true, rng.uniform(4, 10, len(true)))

    return {
        "6 signals, neighbours at 0.9": apart,
        "4 signals, neighbours at 0.99": tight,
        "3 signals in one block": together,
        "1 to 5 signals, real genotypes": genetic,
    }


def own_sets(x, y):
    post = bs.fit_arrays(x, y, threads=1)
    return [{int(name[1:]) for name in terms} for terms in post.credible_sets()["terms"]]


def susie_sets(cases):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{i:04}.bin" for i in range(len(cases))]
        for path, (x, y, _) in zip(paths, cases, strict=True):
            np.concatenate([[len(y)], y, x.ravel("F")]).tofile(path)
        in_r(_SUSIE, folder)
        texts = [Path(f"{path}.sets").read_text() for path in paths]
    return [[{int(j) - 1 for j in line.split()} for line in t.splitlines()] for t in texts]


def records(found, cases):
    """A row for each set. It finds one signal at most, and no signal is found twice."""
    for sets, (_, _, true) in zip(found, cases, strict=True):
        left = {*true}
        for each in sorted(sets, key=len):
            new = each & left
            left -= {min(new)} if new else set()
            yield {"size": len(each), "holds": bool(each & {*true}), "finds": bool(new)}


def row(label, tool, sets, signals):
    return (
        f"| {label} | {tool} | {len(sets)} | {sets.holds.mean():.1%} | {sets.finds.sum()} of "
        f"{signals} | {sets['size'].median():g} | {sets['size'].mean():.1f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=50, help="data sets of each kind")
    count = parser.parse_args().count
    if not peers.find(("susieR",)):
        return
    print("| data | tool | sets | hold a true column | signals found | median size | mean size |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    every, total = {"bayesift": [], "susieR": []}, 0
    for number, (label, scenario) in enumerate(scenarios(genotypes()).items()):
        cases = [scenario(np.random.default_rng([number, seed])) for seed in range(count)]
        found = {"bayesift": [own_sets(x, y) for x, y, _ in cases], "susieR": susie_sets(cases)}
        signals = sum(len(true) for _, _, true in cases)
        for tool, sets in found.items():
            every[tool].append(pd.DataFrame(records(sets, cases)))
            print(row(label, tool, every[tool][-1], signals), flush=True)
        total += signals
    for tool, tables in every.items():
        print(row("all", tool, pd.concat(tables), total))


if __name__ == "__main__":
    main()
