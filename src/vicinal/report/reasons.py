"""An explanation as text."""

from vicinal.explaining import Reasons
from vicinal.explaining.occlusion import Part

_SHOWN = 8


def headline(reasons: Reasons) -> str:
    value = reasons.prediction
    chance = reasons.probability
    what = f"{value:.4g}" if chance is None else f"{value!r}, with probability {chance:.3f}"
    label = "" if reasons.label == "link" else f" for {printable(reasons.label)}"
    return f"{printable(reasons.subject)}: the prediction{label} is {what}"


def render_reasons(reasons: Reasons) -> str:
    measure = "the prediction" if reasons.probability is None else "its log odds"
    lines = [
        f"{headline(reasons)}.",
        f"Each figure is how far {measure} would fall without that part.",
    ]
    sections = {
        "Columns": reasons.columns,
        "Atoms, counting from 0": reasons.atoms,
        "Neighbours": reasons.neighbours,
        "Other edges" if reasons.neighbours else "Edges": [
            e for e in reasons.edges if e.get("hops") != 1
        ],
    }
    for title, parts in sections.items():
        if shown := [part for part in parts[:_SHOWN] if part["effect"]]:
            lines += ["", title, *(f"  {p['effect']:+9.3g}  {_name(p, reasons)}" for p in shown)]
    return "\n".join(lines if lines[2:] else [lines[0], "No single part changes it."])


def _name(part: Part, reasons: Reasons) -> str:
    if "name" not in part:
        return printable(f"{part['source']} – {part['target']}")
    is_of_a_pair = part.get("of", reasons.subject) != reasons.subject
    return printable(f"{part['name']}, of {part['of']}" if is_of_a_pair else part["name"])


def printable(text: str) -> str:
    """Control characters would act on the terminal."""
    return text if text.isprintable() else repr(text)
