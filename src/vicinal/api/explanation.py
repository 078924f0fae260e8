"""Why a model predicted what it did."""

from dataclasses import asdict
from typing import Any

from vicinal.explaining import Reasons
from vicinal.files import PathLike
from vicinal.report.reasons import render_reasons


class Explanation:
    """The inputs that matter most to one prediction.

    `Predictor.explain` returns this, and the constructor is internal. It prints as a summary.
    """

    def __init__(self, reasons: Reasons) -> None:
        self._reasons = reasons

    def to_dict(self) -> dict[str, Any]:
        """Return the explanation as plain data, as `vicinal explain --json` prints it.

        Returns:
            A dictionary with the `subject`, the `label`, the `prediction` and its `probability`.
                The lists `columns`, `neighbours`, `edges` and `atoms`, and a database's `tables`
                and `rows`, are each sorted by the size of their items' `effect`, largest first.
                `models` says what each member of a blend gives alone. For a link, `because` lists
                the source's own links that do most to make it likelier.
        """
        facts = asdict(self._reasons)
        del facts["is_label_a_column"], facts["direction"]
        return facts

    def draw(self, path: PathLike) -> None:
        """Draw the explanation.

        Args:
            path: The .png, .svg or .pdf file to write.
        """
        from vicinal.report.pictures import draw_reasons

        draw_reasons(self._reasons, path)

    def __repr__(self) -> str:
        return render_reasons(self._reasons)
