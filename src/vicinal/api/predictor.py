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
    """A trained model, ready for new tables.

    Get one from `Result.predictor` or `vicinal.load`, since the constructor is internal. Tables are
    given as for `fit`, and their columns are found by the names that they had in training. It is
    safe to use from several threads, whose calls take turns.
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
        """Read and encode a graph or a database once, for many later predictions.

        The new predictor's `predict` needs only `ids`, `pairs`, or new rows as `nodes` and `edges`.
        New rows are added to the graph for that call alone, and are what it predicts unless `ids`
        or `pairs` say otherwise. The results are those of giving all the tables at once.

        Args:
            edges: The edge table, or a dictionary of them by relation.
            nodes: The node table, or a dictionary of them by type.
            database: The database, for a model from `fit future`.
            at: The time as of which that model predicts.
            text_model: The text model's folder, if it has moved since training.
            device: The PyTorch device to compute on.
            **columns: The names of any columns that differ from training: `id`, `source`, `target`,
                `weight`, `smiles` and `graph_id`. `encoding` is that of text files.

        Returns:
            A predictor that holds the tables. This one is unchanged.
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
        """Predict for some nodes, edges or graphs, which may all be new.

        A model of the future predicts each active entity of the database, or else the `ids`.

        Args:
            edges: The edge table, or a dictionary of them by relation.
            nodes: The node table, or a dictionary of them by type.
            graphs: The molecules or other whole graphs, for a model from `fit graph`.
            database: The database, for a model from `fit future`.
            at: The time as of which that model predicts.
            pairs: The pairs that an edge or link model should score, in place of the edges.
            top: Find this many missing links for each node, with a link model.
            ids: A list or a table of the only nodes or entities to predict, or to find `top` links
                for. With a database, a table may give each its own `time`.
            repeats: Whether a link model with times may offer a node targets that it already has.
            keep: The columns to copy into the result.
            out: A file to write the rows to as well.
            text_model: The text model's folder, if it has moved since training.
            device: The PyTorch device to compute on.
            **columns: The names of any columns that differ from training: `id`, `source`, `target`,
                `weight`, `smiles` and `graph_id`. `encoding` is that of text files.

        Returns:
            A row for each node, edge, pair, graph or entity. With `top`, there is a row for each
                link that is offered.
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
        """Compute a vector for each node, or with a model of whole graphs, for each graph.

        Args:
            edges: The edge table, or a dictionary of them by relation.
            nodes: The node table, or a dictionary of them by type.
            graphs: The molecules or other whole graphs, for a model from `fit graph`.
            database: The database, for a model from `fit future`.
            at: The time as of which that model predicts.
            out: A file to write the rows to as well.
            text_model: The text model's folder, if it has moved since training.
            device: The PyTorch device to compute on.
            **columns: The names of any columns that differ from training: `id`, `source`, `target`,
                `weight`, `smiles` and `graph_id`. `encoding` is that of text files.

        Returns:
            A row for each, with its id and the columns `embedding_0`, `embedding_1` and so on.
        """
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

        Args:
            edges: The edge table, or a dictionary of them by relation.
            nodes: The node table, or a dictionary of them by type.
            graphs: The molecules or other whole graphs, for a model from `fit graph`.
            database: The database, for a model from `fit future`.
            at: The time as of which that model predicts.
            pairs: The pairs that an edge or link model should score, in place of the edges.
            top: Find this many missing links for each node, with a link model.
            ids: A list or a table of the only nodes or entities to predict, or to find `top` links
                for. With a database, a table may give each its own `time`.
            repeats: Whether a link model with times may offer a node targets that it already has.
            keep: The columns to copy into the result.
            embeddings: Whether to yield the rows of `embed`.
            text_model: The text model's folder, if it has moved since training.
            device: The PyTorch device to compute on.
            **columns: The names of any columns that differ from training: `id`, `source`, `target`,
                `weight`, `smiles` and `graph_id`. `encoding` is that of text files.

        Returns:
            An iterator of frames, which together hold all the rows.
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
        """Explain one prediction. Give one of `node`, `pair` and `row`.

        Args:
            edges: The edge table, or a dictionary of them by relation.
            nodes: The node table, or a dictionary of them by type.
            graphs: The molecules or other whole graphs, for a model from `fit graph`.
            database: The database, for a model from `fit future`.
            at: The time as of which that model predicts.
            node: The id of a node, or of an entity in a database.
            pair: The ids of a source and a target.
            row: The number of a row of `graphs`.
            label: The label to explain, if the model has several.
            text_model: The text model's folder, if it has moved since training.
            device: The PyTorch device to compute on.
            **columns: The names of any columns that differ from training: `id`, `source`, `target`,
                `weight`, `smiles` and `graph_id`. `encoding` is that of text files.

        Returns:
            The parts of the input that the prediction depends on most.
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
        """Write the model file, which never has any held tables in it.

        Args:
            path: The file to write, usually with the suffix `.vicinal`.
        """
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
    """Open a model file.

    The file holds only data, so opening it runs no code from it. If the model is a layer or network
    of your own, call `register_layer` or `register_network` first.

    Args:
        path: A `.vicinal` file that `fit` or `Predictor.save` wrote.

    Returns:
        The model, ready to predict.
    """
    return Predictor(LoadedModel.of_file(path))
