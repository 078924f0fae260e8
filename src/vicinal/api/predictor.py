"""A trained model, ready for new tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import polars as pl
import torch

from vicinal.api.explanation import Explanation
from vicinal.errors import InputError
from vicinal.explaining import explain_edge, explain_graph, explain_link, explain_node
from vicinal.files import PathLike, replacing
from vicinal.io.reading import Source
from vicinal.io.writing import write_table
from vicinal.modelfile import DAMAGE, SavedModel, damaged, no_larger_than, read_model, write_model
from vicinal.notes import Notes
from vicinal.options import ColumnRoles, refuse_unknown_columns, take
from vicinal.tasks.edge_model import EdgeModel
from vicinal.tasks.graph_model import GraphModel
from vicinal.tasks.job import Model, Query, Sources
from vicinal.tasks.link_model import LinkModel
from vicinal.tasks.node_model import NodeModel
from vicinal.training import choose_device, seeded

_MODELS: dict[str, Any] = {
    "node": NodeModel,
    "edge": EdgeModel,
    "link": LinkModel,
    "graph": GraphModel,
}
_EXPLAINERS: dict[str, Any] = {
    "node": ("node", explain_node),
    "edge": ("pair", explain_edge),
    "link": ("pair", explain_link),
    "graph": ("row", explain_graph),
}


class Predictor:
    """Get one from `Result.predictor` or `vicinal.load`; the constructor is internal.

    Tables are given as for `fit`. Columns are found by the names they had in training, unless
    `columns` names them: `id`, `source`, `target`, `weight`, `smiles`, `graph_id`, and `encoding`.
    """

    def __init__(self, saved: SavedModel, path: PathLike | None = None) -> None:
        self._saved = saved
        self._path = path
        with seeded(0):  # loading draws nothing from the caller's generator
            self._model: Model = _MODELS[saved.manifest["task"]](saved)

    def predict(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        graphs: Source | None = None,
        pairs: Source | None = None,
        top: int | None = None,
        out: PathLike | None = None,
        device: str = "cpu",
        **columns: str | None,
    ) -> pl.DataFrame:
        """A row for each node, edge or graph, which may all be new. `out` is a file to write.

        A link model scores the edges, or else `pairs`, or finds each node's `top` missing links.
        """
        tables = {"edges": edges, "nodes": nodes, "graphs": graphs, "pairs": pairs}
        return _whole(self.stream(**tables, top=top, device=device, **columns), out)  # type: ignore[arg-type]

    def embed(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        graphs: Source | None = None,
        out: PathLike | None = None,
        device: str = "cpu",
        **columns: str | None,
    ) -> pl.DataFrame:
        """A vector for each node, or from a graph model for each graph."""
        tables = {"edges": edges, "nodes": nodes, "graphs": graphs}
        return _whole(self.stream(**tables, embeddings=True, device=device, **columns), out)  # type: ignore[arg-type]

    @torch.no_grad()
    def stream(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        graphs: Source | None = None,
        pairs: Source | None = None,
        top: int | None = None,
        embeddings: bool = False,
        device: str = "cpu",
        **columns: str | None,
    ) -> Iterator[pl.DataFrame]:
        """The rows of `predict` or `embed` in parts. Molecules and `top` need flat memory so."""
        refuse_unknown_columns(columns)
        if (pairs is not None or top is not None) and not isinstance(self._model, LinkModel):
            raise InputError("--pairs and --top need a model from `fit link`.")
        if top is not None and (pairs is not None or not isinstance(top, Integral) or top < 1):
            raise InputError("--top takes a whole number of at least 1, and no --pairs.")
        sources = Sources(nodes, edges, graphs)
        layout = take(ColumnRoles, columns)
        query = Query(sources, layout, choose_device(device), Notes(), pairs, top)
        with self._blaming_the_file():
            yield from (self._model.embed if embeddings else self._model.predict)(query)

    @torch.no_grad()
    def explain(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        graphs: Source | None = None,
        node: str | int | None = None,
        pair: Sequence[str | int] | None = None,
        row: int | None = None,
        label: str | None = None,
        device: str = "cpu",
        **columns: str | None,
    ) -> Explanation:
        """What drove the prediction for a `node`'s id, a `pair` of ids, or a `row` of `graphs`.

        `label` chooses among several.
        """
        refuse_unknown_columns(columns)
        task = self._saved.manifest["task"]
        given = {"node": node, "pair": pair, "row": row}
        name, explain = _EXPLAINERS[task]
        subject: Any = given.pop(name)
        if subject is None or any(each is not None for each in given.values()):
            raise InputError(f"A model from `fit {task}` explains one --{name}.")
        if name == "pair" and (isinstance(subject, str | int) or len(subject) != 2):
            raise InputError("--pair takes two ids.")
        if name == "row" and not isinstance(subject, Integral):
            raise InputError("--row takes a whole number, counting from 0.")
        subject = (
            list(map(str, subject))
            if name == "pair"
            else str(subject)
            if name == "node"
            else subject
        )
        query = Query(
            Sources(nodes, edges, graphs),
            take(ColumnRoles, columns),
            choose_device(device),
            Notes(),
        )
        with self._blaming_the_file():
            return Explanation(explain(self._model, query, subject, label))

    @contextmanager
    def _blaming_the_file(self) -> Iterator[None]:
        """A manifest can be wrong in ways that only show when it is used."""
        try:
            yield
        except DAMAGE as error:
            if self._path is None or isinstance(error, InputError):
                raise
            raise InputError(
                f"{self._path} cannot be applied, and may be damaged: {error!r}"
            ) from error

    def save(self, path: PathLike) -> None:
        with replacing(path) as file:
            write_model(self._saved, file)

    def __repr__(self) -> str:
        manifest = self._saved.manifest
        return f"Predictor(task={manifest['task']!r}, model={manifest['model']!r})"


def _whole(parts: Iterator[pl.DataFrame], out: PathLike | None) -> pl.DataFrame:
    rows = pl.concat(parts)
    if out is not None:
        write_table(rows, out)
    return rows


def load(path: PathLike) -> Predictor:
    """Open a `.vicinal` file."""
    saved = read_model(path)
    try:
        with no_larger_than(saved):
            return Predictor(saved, path)
    except DAMAGE as error:
        raise damaged(path) from error
