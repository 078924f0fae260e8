"""The models that auto tries on whole graphs."""

from vicinal.data.collection import Collection
from vicinal.settings import Request
from vicinal.tasks.base import Recipes
from vicinal.tasks.problem import Problem

_KERNEL_CELLS_PER_SECOND = 1e6
_MOST_GRAPHS_FOR_KERNEL = 8000
_DESCRIPTOR_SECONDS_PER_ATOM = 3e-4
_SHARE_FOR_DESCRIPTORS = 0.25
_USUAL_BUDGET = 480  # Wherever descriptors take long, this is the default.


def candidates(problem: Problem, budget: float) -> Recipes:
    main = "gine" if problem.traits.has_edge_features else "gin"
    recipes: Recipes = {main: {"model": main}}
    if problem.data.graphs.molecules:
        recipes["dmpnn"] = {"model": "dmpnn"}
    recipes |= {
        f"mean {main}": {"model": main, "pool": "mean", "layers": 3, "jumping_knowledge": "cat"},
        "gatv2": {"model": "gatv2", "layers": 3, "hidden": 96},
        "max sage": {"model": "sage", "aggr": "max", "layers": 5},
    }
    graphs = len(problem.train)
    kernel_seconds = graphs**2 * len(problem.targets.each) / _KERNEL_CELLS_PER_SECOND
    is_affordable = kernel_seconds <= 0.1 * budget and graphs <= _MOST_GRAPHS_FOR_KERNEL
    if is_affordable and not any(target.has_bounds for target in problem.targets.each):
        recipes["wl"] = {"model": "wl"}
    return recipes if problem.request.settings.baselines else recipes | _on_descriptors(problem)


def baselines(problem: Problem) -> Recipes:
    """Trees on descriptors are baselines too, or the verdict would credit a network with them."""
    usual = {name: {"model": name} for name in ("linear", "trees", "forest", "constant")}
    return _on_descriptors(problem) | usual


def takes_full_descriptors(graphs: Collection, request: Request) -> bool:
    """Say whether auto has the time to compute all of RDKit's descriptors."""
    settings = request.settings
    if not (graphs.molecules and request.is_auto and settings.descriptors):
        return False
    budget = _USUAL_BUDGET if settings.time_budget is None else settings.time_budget
    return bool(
        graphs.sizes.sum() * _DESCRIPTOR_SECONDS_PER_ATOM <= _SHARE_FOR_DESCRIPTORS * budget
    )


def _on_descriptors(problem: Problem) -> Recipes:
    if not takes_full_descriptors(problem.scoring_data.graphs, problem.request):
        return {}
    return {f"descriptor_{name}": {"model": f"descriptor-{name}"} for name in ("forest", "trees")}
