import cuda_jobs
import pytest

from bayesift.priors import GPrior, Robust


@pytest.mark.parametrize("prior", [GPrior(), Robust()], ids=["power law", "table"])
def test_compiles_for_an_h100_without_one(no_gpu, prior):
    (walk, _), _ = kernels = no_gpu(cuda_jobs.compile_launch, prior)
    for ptx, machine_code in kernels:
        assert ".target sm_90" in ptx
        assert machine_code.startswith(b"\x7fELF")
    assert "call" not in walk
    assert "__local_depot" not in walk  # A loop that is not unrolled would put an array in memory.
