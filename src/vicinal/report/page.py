"""Renders report.html, a single file that needs no network and runs no script."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from vicinal.notes import warnings_and_rest
from vicinal.registry import TASKS
from vicinal.report import charts, layout
from vicinal.report.summary import (
    ceiling_sentence,
    chosen_sentence,
    flags_of,
    render_figure,
    saved_members,
    score_table,
    short_title,
    statement,
    text_model_sentence,
    window_table,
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
    templates.globals |= {
        "zip": zip,
        "width": layout.WIDTH,
        "height": layout.HEIGHT,
        "colours": layout.COLOURS,
    }
    templates.filters |= {
        "ceiling_sentence": ceiling_sentence,
        "figure": render_figure,
        "flags": flags_of,
        "molecule_url": _molecule_url,
        "short_title": short_title,
        "text_model_sentence": text_model_sentence,
    }
    wording = TASKS[metrics["task"]].wording
    warnings, other_notes = warnings_and_rest(notes)
    return templates.get_template("report.html.jinja").render(
        metrics=metrics,
        heading=wording.heading.format(label=findings.target.column),
        statement=statement(metrics),
        chosen=chosen_sentence(metrics),
        members=saved_members(metrics),
        scores=score_table(metrics),
        findings=findings,
        charts=[*charts.by_window(metrics), *charts.charts_of(findings, wording)],
        windows=window_table(metrics),
        confusion=charts.confusion_matrix(findings),
        warnings=warnings,
        notes=other_notes,
    )


def _molecule_url(smiles: str) -> str:
    """Return a drawing as a data URL, or "" if the X11 libraries that RDKit needs are missing."""
    from vicinal.io.collections.molecules import from_smiles

    try:
        from rdkit.Chem.Draw import rdMolDraw2D
    except ImportError:
        return ""
    drawing = rdMolDraw2D.MolDraw2DSVG(240, 150, -1, -1, True)
    rdMolDraw2D.PrepareAndDrawMolecule(drawing, from_smiles(smiles))
    drawing.FinishDrawing()
    encoded = base64.b64encode(drawing.GetDrawingText().encode()).decode()
    return f"data:image/svg+xml;base64,{encoded}"
