"""Make the GPU's plan for a problem, or say why there can be none."""

import importlib.util

import numpy as np
from scipy.linalg import solve_triangular

from bayesift.errors import InputError, listing
from bayesift.evidence.gaussian.smooth import SmoothEvidence
from bayesift.methods.enumeration.plan import EnumerationPlan
from bayesift.methods.enumeration.tree import Part, TreePlan
from bayesift.model_space import SubsetSpace
from bayesift.problem import Problem
from bayesift.tally import Retention

MOST_TERMS = 50
_MOST_ERROR = 1e-6  # in log B, by the cautious estimate that `Tree.max_inflation` rests on


def cuda_plan(problem: Problem, keeping: Retention) -> EnumerationPlan[Part]:
    """The plan. A problem is checked before the machine, so that its faults show on any."""
    evidence, space = _supported(problem)
    _check_accuracy(TreePlan(evidence, space, keeping))
    _check_machine()
    from bayesift.methods.enumeration.cuda import CudaPlan  # Importing CUDA is slow.

    return CudaPlan(evidence, space, keeping)


def _refusal(cause: str, remedy: str = "") -> InputError:
    use_cpu = f'{remedy}, or use device="cpu"' if remedy else 'Use device="cpu"'
    return InputError(f"Enumeration on a GPU {cause}. {use_cpu}.")


def _supported(problem: Problem) -> tuple[SmoothEvidence, SubsetSpace]:
    evidence, space = problem.evidence, problem.space
    if not isinstance(evidence, SmoothEvidence):
        raise _refusal(
            "needs the Gaussian family with the g-prior, a mixture of g-priors or a criterion, not "
            f"{problem.settings.family} with {problem.settings.prior}"
        )
    if not isinstance(space, SubsetSpace):
        raise _refusal("cannot take a list of models")
    names = np.array(space.names, object)
    if len(wide := names[space.rules.width > 1]):
        raise _refusal(
            f"cannot take candidate terms of several columns, such as {listing(wide)}",
            "Put them in `always`",
        )
    if len(bound := names[space.rules.level > 0]):
        raise _refusal(
            f"cannot take terms that need other terms, such as {listing(bound)}",
            'Offer all subsets with Subsets(heredity="none")',
        )
    if not space.count.inclusion.any():
        raise _refusal("has nothing to do, since the model prior allows only the base model")
    if len(names) > MOST_TERMS:
        raise InputError(
            f"Enumeration on a GPU takes at most {MOST_TERMS} candidate terms, not {len(names):,}. "
            'Offer fewer terms, or use device="cpu" with Subsets(max_size=...).'
        )
    return evidence, space


def _check_accuracy(plan: TreePlan) -> None:
    """The GPU has only cross-products. They lose most in the model of all columns."""
    tree, design = plan.tree, plan.evidence.design
    if len(tree.order) >= tree.degrees:
        raise _refusal(
            f"needs more rows than columns, but {len(tree.order)} candidates leave "
            f"{design.observations:g} rows no residual",
            "Offer fewer terms",
        )
    names = np.array(design.candidate_names, object)[tree.order[::-1]]
    pivots = np.abs(tree.factor.diagonal())
    if len(dependent := names[(pivots <= tree.tolerance)[1:]]):
        raise _refusal(
            f"cannot take {listing(dependent)}, which other columns determine exactly",
            "Leave such columns out",
        )
    if pivots[0] <= tree.tolerance[0]:
        if plan.rules.max_terms == len(names):
            raise plan.evidence.exact_fit(tree.order)
        raise _refusal("cannot take a response that all candidates together fit exactly")
    inverse = solve_triangular(tree.factor[1:, 1:], np.eye(len(names)))
    inflation = (tree.factor**2).sum(axis=1) * np.append(pivots[0] ** -2, (inverse**2).sum(axis=0))
    if inflation[0] * inflation[1:].max() * 1e-16 * tree.degrees > _MOST_ERROR:
        worst = int(inflation[1:].argmax())
        raise _refusal(
            f"would lose the sixth digit here: other columns explain all but "
            f"{1 / inflation[1 + worst]:.2g} of {names[worst]!r}, and all but "
            f"{1 / inflation[0]:.2g} of the response, in {design.observations:,.0f} rows"
        )


def _check_machine() -> None:
    if importlib.util.find_spec("numba_cuda") is None:
        raise _refusal(
            "needs the package numba-cuda, which exists for Linux and Windows",
            'Run pip install "bayesift[cuda]"',
        )
    from bayesift.kernels.cuda.launch import is_available

    if not is_available():
        raise _refusal(
            "found no NVIDIA GPU with a working driver and CUDA libraries",
            'Check that nvidia-smi lists one and that "bayesift[cuda]" is installed',
        )
