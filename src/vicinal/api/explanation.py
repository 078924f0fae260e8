"""Why a model predicted what it did."""

from dataclasses import asdict
from typing import Any

from vicinal.explaining import Reasons
from vicinal.files import PathLike
from vicinal.report.reasons import render_reasons


class Explanation:
    """What `Predictor.explain` returns. It prints as a summary. The constructor is internal."""

    def __init__(self, reasons: Reasons) -> None:
        self._reasons = reasons

    def to_dict(self) -> dict[str, Any]:
        """`subject`, `label`, `prediction` and `probability`; and lists of `columns`, `neighbours`,
        `edges` and `atoms`, by the size of their `effect`.
        """
        return asdict(self._reasons)

    def draw(self, path: PathLike) -> None:
        """Write a .png, .svg or .pdf picture."""
        from vicinal.report.pictures import draw_reasons

        draw_reasons(self._reasons, path)

    def __repr__(self) -> str:
        return render_reasons(self._reasons)
