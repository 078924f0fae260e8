"""A trained model, ready for new tables."""

from collections.abc import Iterator, Sequence
from datetime import date

import polars as pl
import torch

from vicinal.api.explanation import Explanation
from vicinal.api.loaded import LoadedModel
from vicinal.errors import InputError
from vicinal.explaining import explain
from vicinal.explaining.attention import attention_frames
from vicinal.files import PathLike
from vicinal.io.reading import Source
from vicinal.io.writing import write_table
from vicinal.replacing import replacing
from vicinal.settings import Sources
from vicinal.store.archive import write_model
from vicinal.store.records import ModelRecord
from vicinal.tasks import Query


class Predictor:
    """Get one from `Result.predictor` or `vicinal.load`; the constructor is internal.

    Tables are given as for `fit`. Columns are found by the names they had in training, unless
    `columns` names them: `id`, `source`, `target`, `weight`, `smiles`, `graph_id`, and `encoding`.
    `text_model` is a folder that holds the text model, if it is not where it was in training.
    It is safe to use from several threads, whose calls take turns.
    """

    def __init__(self, record: ModelRecord | LoadedModel) -> None:
        self._model = record if isinstance(record, LoadedModel) else LoadedModel(record)

    def hold(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        database: Source | None = None,
        at: str | date | float | None = None,
        text_model: PathLike | None = None,
        device: str = "cpu",
        **columns: str | Sequence[str] | None,
    ) -> "Predictor":
        """Return a predictor that holds this graph or database, read and encoded once.

        Its `predict` needs only `ids`, `pairs`, or new rows as `nodes` and `edges`. New rows are
        added to the graph for that call alone, and are what it predicts unless `ids` or `pairs`
        say otherwise. The results are those of giving all the tables at once.
        """
        sources = Sources(nodes, edges, database=database)
        arguments = {"at": at, "text_model": text_model, "device": device, "columns": columns}
        return Predictor(self._model.holding(sources, **arguments))

    @property
    def hops(self) -> int | None:
        """How many hops around new rows it looks at in a graph that it holds.

        It is None if the model needs the whole graph, or if no graph is held.
        """
        return self._model.holder.hops if self._model.holder else None

    def predict(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        graphs: Source | None = None,
        database: Source | None = None,
        at: str | date | float | None = None,
        pairs: Source | None = None,
        top: int | None = None,
        ids: Source | None = None,
        repeats: bool | None = None,
        keep: str | Sequence[str] = (),
        out: PathLike | None = None,
        text_model: PathLike | None = None,
        device: str = "cpu",
        **columns: str | Sequence[str] | None,
    ) -> pl.DataFrame:
        """Return a row for each node, edge or graph, which may all be new.

        `ids` is a list or a table of the only nodes to predict.
        An edge or link model scores the edges, or else `pairs`. A link model can also find the
        `top` missing links of each node, or of the `ids`. `repeats` says whether a model with
        times may offer them targets that they already have.
        A model of the future predicts each active entity of a `database`, or else the `ids`, as of
        the time `at`. A table of `ids` may give each its own `time`.
        `keep` names columns to copy into the rows. `out` is a file to write the rows to as well.
        """
        query = self._query(
            Sources(nodes, edges, graphs, database=database), at, text_model, device, columns, keep
        )
        query = query._replace(pairs=pairs, top=top, ids=ids, repeats=repeats)
        return _whole(self._model.parts(query), out)

    def embed(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        graphs: Source | None = None,
        database: Source | None = None,
        at: str | date | float | None = None,
        out: PathLike | None = None,
        text_model: PathLike | None = None,
        device: str = "cpu",
        **columns: str | Sequence[str] | None,
    ) -> pl.DataFrame:
        """Return a vector for each node, or from a model of whole graphs, for each graph."""
        query = self._query(
            Sources(nodes, edges, graphs, database=database), at, text_model, device, columns
        )
        return _whole(self._model.parts(query, embeddings=True), out)

    def stream(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        graphs: Source | None = None,
        database: Source | None = None,
        at: str | date | float | None = None,
        pairs: Source | None = None,
        top: int | None = None,
        ids: Source | None = None,
        repeats: bool | None = None,
        keep: str | Sequence[str] = (),
        embeddings: bool = False,
        text_model: PathLike | None = None,
        device: str = "cpu",
        **columns: str | Sequence[str] | None,
    ) -> Iterator[pl.DataFrame]:
        """Yield the rows of `predict` or `embed` in chunks.

        Molecules and recommendations then take a bounded amount of memory.
        """
        if keep and embeddings:
            raise InputError("keep copies columns into predictions, and not into embeddings.")
        query = self._query(
            Sources(nodes, edges, graphs, database=database), at, text_model, device, columns, keep
        )
        query = query._replace(pairs=pairs, top=top, ids=ids, repeats=repeats)
        yield from self._model.parts(query, embeddings)

    @torch.no_grad()
    def explain(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        graphs: Source | None = None,
        database: Source | None = None,
        at: str | date | float | None = None,
        node: str | int | None = None,
        pair: Sequence[str | int] | None = None,
        row: int | None = None,
        label: str | None = None,
        text_model: PathLike | None = None,
        device: str = "cpu",
        **columns: str | Sequence[str] | None,
    ) -> Explanation:
        """Explain the prediction for a `node`'s id, a `pair` of ids, or a `row` of `graphs`.

        In a `database`, the `node` is an entity. Of several labels, `label` chooses one.
        """
        query = self._query(
            Sources(nodes, edges, graphs, database=database), at, text_model, device, columns
        )
        given = {"node": node, "pair": pair, "row": row}
        model = self._model
        option = model.task.example_option
        which = given.pop(option)
        if which is None or any(each is not None for each in given.values()):
            raise InputError(f"A model from `fit {model.spec.name}` explains one --{option}.")
        with model.lock:
            query = model.with_held_tables(query)
            question = model.task.read_example(query, model.ensemble, which)
            return Explanation(explain(model.ensemble, question, label, model.spec.takes_label))

    @torch.no_grad()
    def attention(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        graphs: Source | None = None,
        out: PathLike | None = None,
        text_model: PathLike | None = None,
        device: str = "cpu",
        **columns: str | Sequence[str] | None,
    ) -> pl.DataFrame:
        """Return how much each node attends to each of its neighbours, in every layer and head.

        The model must have `gat`, `gatv2` or `transformer` layers, and no times. In a blend, the
        heaviest member with such layers answers. The whole graph is taken at once, in memory.

        Args:
            edges: The edge table, unless the predictor holds it.
            nodes: The node table.
            graphs: The molecules or the table of graphs, for a model of whole graphs.
            out: A file to write the rows to as well.
            text_model: The text model's folder, if it has moved since training.
            device: Where to compute.
            **columns: The names of columns that differ from training, as in `predict`.

        Returns:
            A row for each layer, head and arc, with the columns `layer` and `head` (both from 0),
                `source`, `target` and `attention`. The target attends to the source, and a target's
                weights sum to 1 in each layer, head and relation. Self-loops that a layer adds are
                included. A typed graph adds `relation`, `source_type` and `target_type`. Whole
                graphs add `graph`, and the atoms of a molecule are numbered from 0.
        """
        query = self._query(Sources(nodes, edges, graphs), None, text_model, device, columns)
        model = self._model
        with model.lock:
            questions = model.task.read(model.with_held_tables(query), model.ensemble)
            return _whole(attention_frames(model.ensemble, questions), out)

    def save(self, path: PathLike) -> None:
        """Write the model file, which never has any held tables in it."""
        with replacing(path) as file:
            write_model(self._model.record, file)

    def _query(
        self,
        sources: Sources,
        at: object,
        text_model: PathLike | None,
        device: str,
        columns: dict[str, str | Sequence[str] | None],
        keep: str | Sequence[str] = (),
    ) -> Query:
        return self._model.query(
            sources, at=at, text_model=text_model, device=device, columns=columns, keep=keep
        )

    def __repr__(self) -> str:
        record = self._model.record
        return f"Predictor(task={record['task']!r}, model={record['model']!r})"


def _whole(parts: Iterator[pl.DataFrame], out: PathLike | None) -> pl.DataFrame:
    rows = pl.concat(parts)
    if out is not None:
        write_table(rows, out)
    return rows


def load(path: PathLike) -> Predictor:
    """Open a `.vicinal` file."""
    return Predictor(LoadedModel.of_file(path))
