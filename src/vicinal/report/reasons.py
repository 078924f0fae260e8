"""Writes an explanation as text."""

from vicinal.explaining import Reasons
from vicinal.explaining.occlusion import Part

_MAX_PARTS = 8  # Each section lists this many at most.


def headline(reasons: Reasons) -> str:
    if reasons.probability is None:
        prediction = f"{reasons.prediction:.4g}"
    else:
        prediction = f"{reasons.prediction!r}, with probability {reasons.probability:.3f}"
    for_label = f" for {printable(reasons.label)}" if reasons.is_label_a_column else ""
    return f"{printable(reasons.subject)}: the prediction{for_label} is {prediction}"


def render_reasons(reasons: Reasons) -> str:
    # An edge that is one hop away is already listed under its neighbour.
    other_edges = [edge for edge in reasons.edges if edge.get("hops") != 1]
    edges_title = "Other edges" if reasons.neighbours else "Edges"
    sections = {
        "Columns": reasons.columns,
        "Atoms, counting from 0": reasons.atoms,
        "Neighbours": reasons.neighbours,
        edges_title: other_edges,
    }
    body = []
    for title, parts in sections.items():
        shown = [part for part in parts[:_MAX_PARTS] if part["effect"]]
        if shown:
            body += ["", title]
            body += [f"  {part['effect']:+9.3g}  {_name(part, reasons)}" for part in shown]

    if body:
        measure = "the prediction" if reasons.probability is None else "its log odds"
        introduction = f"Each figure is how far {measure} would fall without that part."
    else:
        introduction = "No single part changes it."
    return "\n".join([f"{headline(reasons)}.", introduction, *body])


def _name(part: Part, reasons: Reasons) -> str:
    is_edge = "name" not in part
    if is_edge:
        return printable(f"{part['source']} – {part['target']}")
    belongs_to_one_end = part.get("of", reasons.subject) != reasons.subject
    if belongs_to_one_end:
        return printable(f"{part['name']}, of {part['of']}")
    return printable(part["name"])


def printable(text: str) -> str:
    """Escape any control characters, which the terminal would act on."""
    return text if text.isprintable() else repr(text)
