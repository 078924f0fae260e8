"""report.html: one file that needs no network and runs no script."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from vicinal.notes import warnings_and_rest
from vicinal.registry import TASKS
from vicinal.report import charts
from vicinal.report.summary import (
    ceiling_sentence,
    chosen_sentence,
    flags_of,
    render_figure,
    score_table,
    short_title,
)
from vicinal.selection import Findings


def render_page(metrics: dict[str, Any], findings: Findings, notes: list[str]) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"zip": zip, "width": charts.WIDTH, "height": charts.HEIGHT}
    templates.filters |= {"figure": render_figure, "drawn": _molecule, "flags": flags_of}
    templates.filters |= {"ceiling": ceiling_sentence, "short_title": short_title}
    wording = TASKS[metrics["task"]].wording
    warnings, rest = warnings_and_rest(notes)
    return templates.get_template("report.html.jinja").render(
        metrics=metrics,
        heading=wording.heading.format(label=findings.target.column),
        chosen=chosen_sentence(metrics),
        scores=score_table(metrics),
        findings=findings,
        charts=charts.charts_of(findings, wording),
        confusion=charts.confusion(findings),
        warnings=warnings,
        notes=rest,
    )


def _molecule(smiles: str) -> str:
    """A data URL, or nothing where the system lacks the X11 libraries that RDKit draws with."""
    from vicinal.io.collections.molecules import from_smiles

    try:
        from rdkit.Chem.Draw import rdMolDraw2D
    except ImportError:
        return ""
    drawing = rdMolDraw2D.MolDraw2DSVG(240, 150, -1, -1, True)
    rdMolDraw2D.PrepareAndDrawMolecule(drawing, from_smiles(smiles))
    drawing.FinishDrawing()
    return (
        "data:image/svg+xml;base64," + base64.b64encode(drawing.GetDrawingText().encode()).decode()
    )
