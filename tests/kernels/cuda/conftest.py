import importlib.util
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

# The test extra installs numba-cuda wherever it exists, which is not on macOS.
if importlib.util.find_spec("numba_cuda") is None:
    collect_ignore = ["test_compile.py", "test_simulated.py"]


def worker(**environment):
    """A function that calls another in a process of its own. CUDA reads its settings on import."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, value)
            pool.submit(sys.setswitchinterval, 1e-4).result()  # The simulator polls its threads.
        yield lambda function, *args, **options: pool.submit(function, *args, **options).result()


@pytest.fixture(scope="module")
def simulator():
    yield from worker(NUMBA_ENABLE_CUDASIM="1")


@pytest.fixture(scope="module")
def no_gpu():
    yield from worker(NUMBA_ENABLE_CUDASIM="0", CUDA_VISIBLE_DEVICES="")
