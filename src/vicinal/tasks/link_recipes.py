"""The candidates and the baselines of the link task."""

from vicinal.tasks import tabular_recipes
from vicinal.tasks.base import Recipes
from vicinal.tasks.problem import Problem

# Recommending scores dozens of pairs for each source. Between two types, a model that counts each
# pair's paths would take many minutes for more sources than this.
_MANY_SOURCES = 50_000


def candidates(problem: Problem, budget: float) -> Recipes:
    space = problem.data.subject.pair_space(problem.data.dataset)
    has_time = problem.request.has_time
    of_links: Recipes = {"reranker": {"model": "reranker"}, "low-pass": {"model": "low-pass"}}
    if problem.traits.is_huge:
        of_links = {}
    tabular = tabular_recipes.candidates(problem, budget)
    if space.is_one_type:
        networks = _with_time() if has_time else _of_one_type(problem)
    else:
        tabular = {}  # The reranker has what these would learn from, and is much quicker.
        networks = _with_time() if has_time else _of_two_types()
        if space.sources > _MANY_SOURCES:
            networks = {name: {**each, "pair_features": False} for name, each in networks.items()}
    return of_links | tabular | tabular_recipes.with_bins(networks, problem)


def baselines(problem: Problem) -> Recipes:
    is_one_type = len(set(problem.data.subject.seed_types)) == 1
    local = "adamic_adar" if is_one_type else "paths_of_three"
    recipes: Recipes = {local: {"model": "adamic-adar"}, "popularity": {"model": "popularity"}}
    if not problem.traits.is_huge:
        recipes["item_neighbours"] = {"model": "item-neighbours"}
        recipes["ease"] = {"model": "ease"}
    return recipes | tabular_recipes.baselines(problem)


def _with_time() -> Recipes:
    return {
        "shallow sage": {"model": "sage", "layers": 1},
        "history alone": {"model": "mlp"},
        "gcn with ids": {"model": "gcn", "layers": 1, "id_embeddings": "all"},
        "sage": {"model": "sage"},
    }


def _of_one_type(problem: Problem) -> Recipes:
    recipes: Recipes = {
        "gcn": {"model": "gcn"},
        "shallow gcn": {"model": "gcn", "layers": 1, "hidden": 128, "dropout": 0.5},
        "lightgcn": {"model": "lightgcn"},
        "sage": {"model": "sage"},
        "gat": {"model": "gat"},
    }
    if problem.traits.has_features:
        return recipes | {"gcn with ids": {"model": "gcn", "id_embeddings": "all"}}
    return recipes | {"gcn without ids": {"model": "gcn", "id_embeddings": "none"}}


def _of_two_types() -> Recipes:
    return {
        "lightgcn": {"model": "lightgcn"},
        "gcn": {"model": "gcn"},
        "sage": {"model": "sage"},
    }
