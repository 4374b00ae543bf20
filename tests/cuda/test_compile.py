import re

import cuda_jobs
import pytest

from bayesift.kernels.cuda.nodes import node_length, sums_length
from bayesift.priors import GPrior, Robust


@pytest.mark.parametrize("prior", [GPrior(), Robust()], ids=["power law", "table"])
def test_compiles_for_an_h100_without_one(no_gpu, prior):
    (walk, _), _ = kernels = no_gpu(cuda_jobs.compile_launch, prior)
    for ptx, machine_code in kernels:
        assert ".target sm_90" in ptx
        assert machine_code.startswith(b"\x7fELF")
    assert "call" not in walk
    # In memory are the two stacks, two rows of masses and a found model. The rest is in registers.
    stacks = sum(node_length(k) + sums_length(k) for k in [*range(16), 32])
    in_memory = int(re.search(r"__local_depot\d+\[(\d+)\]", walk)[1])
    assert in_memory == 8 * (stacks + 2 * 33 + node_length(5))
