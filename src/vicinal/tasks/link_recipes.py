"""The candidates and the baselines of the link task."""

from vicinal.features.encoded import EncodedTables
from vicinal.options import Recipe
from vicinal.tasks import tabular_recipes
from vicinal.tasks.base import Recipes
from vicinal.tasks.problem import Problem

_MANY_SOURCES = 50_000
# A network then holds several copies of a vector for each of them, so it is kept narrow.
DEFAULTS_FOR_MANY_SOURCES: Recipe = {"hidden": 16}


def has_many_sources(data: EncodedTables) -> bool:
    space = data.subject.pair_space(data.dataset)
    return not space.is_one_type and space.sources > _MANY_SOURCES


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
        networks = _with_time() if has_time else _of_two_types(problem)
    if has_many_sources(problem.data):  # Counting paths would take minutes for all their lists.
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


def _of_two_types(problem: Problem) -> Recipes:
    data = problem.data
    recipes: Recipes = {"lightgcn": {"model": "lightgcn"}}
    if not has_many_sources(data):
        return recipes | {"gcn": {"model": "gcn"}, "sage": {"model": "sage"}}
    has_more_than_links = problem.traits.has_own_columns or len(data.dataset.edges) > 1
    if has_more_than_links or problem.traits.is_sampled:
        recipes["sage without ids"] = {"model": "sage", "id_embeddings": "none"}
    return recipes
