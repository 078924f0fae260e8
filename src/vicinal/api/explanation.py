"""Why a model predicted what it did."""

from dataclasses import asdict
from typing import Any

from vicinal.explaining import Reasons
from vicinal.files import PathLike
from vicinal.report.reasons import render_reasons


class Explanation:
    """`Predictor.explain` returns this. It prints as a summary. The constructor is internal."""

    def __init__(self, reasons: Reasons) -> None:
        self._reasons = reasons

    def to_dict(self) -> dict[str, Any]:
        """Return the `subject`, `label`, `prediction` and `probability`, and what influenced them.

        The lists `columns`, `neighbours`, `edges` and `atoms` are each sorted by the size of their
        items' `effect`, largest first. `models` says what each member of a blend gives alone.
        For a link, `because` lists the source's own links that do most to make it likelier.
        For a database, `tables` and `rows` are sorted like the columns.
        """
        facts = asdict(self._reasons)
        del facts["is_label_a_column"], facts["direction"]
        return facts

    def draw(self, path: PathLike) -> None:
        """Write a .png, .svg or .pdf picture."""
        from vicinal.report.pictures import draw_reasons

        draw_reasons(self._reasons, path)

    def __repr__(self) -> str:
        return render_reasons(self._reasons)
