"""The first wait, with an empty cache, beside that of the last release; and a small command's time.

python benchmarks/startup.py --release b41bc46

The release is a git revision, or the folder of a checkout. Each time is that of a whole process.
"""

import argparse
import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
IMPORTS = ["-c", "import numba, pandas, scipy.stats, formulaic"]
COMMAND = ["-m", "bayesift", "fit", "example:hald", "y ~ ."]
PROGRAM = "import bayesift as bs; load = bs.datasets.load; print(bs.fit({}))"
FIRST_FITS = {
    "uscrime_log": "'y ~ .', load('uscrime_log')",
    "pima": "'type ~ .', load('pima'), family='binomial'",
    "fls": "'y ~ .', load('fls')",
    "pima, sampled": "'type ~ .', load('pima'), family='binomial', method=bs.methods.Sample()",
}


def seconds(arguments, checkout, cache):
    """The time on the clock, and that of the processor."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(checkout / "src")}
    start, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, check=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - before


def cold_seconds(arguments, checkout):
    with tempfile.TemporaryDirectory() as cache:
        return seconds(arguments, checkout, cache)


def checkout_of(release, folder):
    if Path(release).is_dir():
        return Path(release).resolve()
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", release, "src"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return Path(folder)


def compare_first_fits(release, names):
    for checkout in (release, ROOT):  # Python's own bytecode comes with an installation.
        subprocess.run([sys.executable, "-m", "compileall", "-q", checkout / "src"], check=True)
    print("| fit and print | release, s | now, s | times as fast | by CPU time |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name in names:
        arguments = ["-c", PROGRAM.format(FIRST_FITS[name])]
        (old, old_cpu), (new, new_cpu) = (cold_seconds(arguments, at) for at in (release, ROOT))
        cpu_ratio = f"{old_cpu / new_cpu:.1f}" if new_cpu else ""  # Windows does not count it.
        print(f"| {name} | {old:.1f} | {new:.1f} | {old / new:.1f} | {cpu_ratio} |", flush=True)


def compiled(cache):
    return {path: path.stat().st_mtime_ns for path in Path(cache).rglob("*.nbc")}


def time_command(release, repeats):
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as old_cache:
        runs = [(IMPORTS, ROOT, cache), (COMMAND, ROOT, cache), (COMMAND, release, old_cache)]
        _, first, _ = (seconds(*run)[0] for run in runs)
        after_first = compiled(cache)
        # In turns, so that a change in the machine's load falls on all alike.
        rounds = [[seconds(*run)[0] for run in runs] for _ in range(repeats)]
        again = len(compiled(cache).items() - after_first.items())
    imports, later, old = map(statistics.median, zip(*rounds, strict=True))
    print("\nbayesift fit example:hald, against importing the libraries that it builds on:")
    print(f"imports     {imports:6.2f} s   median of {repeats}")
    print(f"first run   {first:6.2f} s   {first / imports:.2f}x   {len(after_first)} compiled")
    print(f"later runs  {later:6.2f} s   {later / imports:.2f}x   {again} compiled")
    print(f"the release {old:6.2f} s   {old / imports:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--release", default="b41bc46", help="a git revision or a folder")
    parser.add_argument("--fits", nargs="*", choices=FIRST_FITS, default=list(FIRST_FITS))
    parser.add_argument("--repeats", type=int, default=7, help="of the small command")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        release = checkout_of(options.release, folder)
        compare_first_fits(release, options.fits)
        time_command(release, options.repeats)


if __name__ == "__main__":
    main()
