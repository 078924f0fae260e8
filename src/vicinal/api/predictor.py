"""A trained model, ready for new tables."""

import polars as pl

from vicinal.files import PathLike, replacing
from vicinal.modelfile import DAMAGE, SavedModel, damaged, read_model, write_model
from vicinal.notes import Notes
from vicinal.options import Layout
from vicinal.tables.reading import Source
from vicinal.tables.writing import write_table
from vicinal.tasks.node import NodeModel
from vicinal.training import choose_device

_MODELS = {"node": NodeModel}


class Predictor:
    """Get one from `Result.predictor` or `vicinal.load`; the constructor is internal."""

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved
        self._model = _MODELS[saved.manifest["task"]].restore(saved)

    def predict(
        self,
        *,
        edges: Source,
        nodes: Source | None = None,
        out: PathLike | None = None,
        id: str | None = None,
        source: str | None = None,
        target: str | None = None,
        weight: str | None = None,
        encoding: str = "utf-8",
        device: str = "cpu",
    ) -> pl.DataFrame:
        """A row for each node. The graph may differ from the one trained on, and have new nodes.

        Columns are found by the names they had in training, unless named here. `out` is a CSV or
        `.parquet` file to write.
        """
        layout = Layout(id=id, source=source, target=target, weight=weight, encoding=encoding)
        predictions = self._model.predict(nodes, edges, layout, choose_device(device), Notes())
        if out is not None:
            write_table(predictions, out)
        return predictions

    def save(self, path: PathLike) -> None:
        with replacing(path) as file:
            write_model(self._saved, file)

    def __repr__(self) -> str:
        manifest = self._saved.manifest
        return f"Predictor(task={manifest['task']!r}, model={manifest['architecture']['model']!r})"


def load(path: PathLike) -> Predictor:
    """Open a `.vicinal` file."""
    saved = read_model(path)
    try:
        return Predictor(saved)
    except DAMAGE as error:
        raise damaged(path) from error
