"""Writes an explanation as text."""

from vicinal.explaining import Reasons
from vicinal.explaining.occlusion import Part
from vicinal.notes import count
from vicinal.selection.verdict import title_of

_MAX_PARTS = 8  # Each section lists this many at most.


def headline(reasons: Reasons) -> str:
    if reasons.probability is None:
        prediction = f"{reasons.prediction:.4g}"
    else:
        prediction = f"{reasons.prediction!r}, with probability {reasons.probability:.3f}"
        if reasons.threshold is not None:
            prediction += f" against a threshold of {reasons.threshold:.3g}"
    for_label = f" for {printable(reasons.label)}" if reasons.is_label_a_column else ""
    return f"{printable(reasons.subject)}: the prediction{for_label} is {prediction}"


def render_reasons(reasons: Reasons) -> str:
    # An edge that is one hop away is already listed under its neighbour.
    other_edges = [edge for edge in reasons.edges if edge.get("hops") != 1]
    edges_title = "Other edges" if reasons.neighbours else "Edges"
    sections = {
        "Tables": reasons.tables,
        "Columns": reasons.columns,
        "Rows": reasons.rows,
        "Atoms, counting from 0": reasons.atoms,
        "Neighbours": reasons.neighbours,
        edges_title: other_edges,
    }
    body = []
    for title, parts in sections.items():
        shown = [part for part in parts[:_MAX_PARTS] if part["effect"]]
        shown.sort(key=lambda part: -reasons.direction * part["effect"])
        if shown:
            body += ["", title]
            body += [
                f"  {part['effect']:+9.3g}  {printable(_name(part, reasons))}" for part in shown
            ]

    introduction = "No single part changes it."
    if body:
        measure = "the prediction" if reasons.probability is None else "its log odds"
        introduction = (
            f"Each figure is how far {measure} would fall without that part. "
            "The largest reasons for it come first."
        )
    opening = [f"{headline(reasons)}.", *_because(reasons), introduction]
    return "\n".join([*opening, *body, *_model_lines(reasons)])


def _because(reasons: Reasons) -> list[str]:
    if not reasons.because:
        return []
    *others, last = (printable(part["title"]) for part in reasons.because)
    titles = f"{', '.join(others)} and {last}" if others else last
    opening = "The link is" if reasons.prediction == "link" else "Still, a link is"
    return [f"{opening} likelier because {printable(reasons.because[0]['of'])} had {titles}."]


def _name(part: Part, reasons: Reasons) -> str:
    is_edge = "name" not in part
    if is_edge:
        return _edge_name(part, reasons)
    name = part["name"]
    if "label" in part:
        name += f", whose {reasons.label} is {_value(part['label'])}"
    if "edge" in part and (reasons.subject != part["of"] or _has_details(part["edge"])):
        name += f" ({_edge_name(part['edge'], reasons)})"
    return name


def _has_details(edge: Part) -> bool:
    return edge["is_directed"] or bool(edge.keys() & {"relation", "label", "time"})


def _edge_name(edge: Part, reasons: Reasons) -> str:
    words = [f"{edge['source']} {'→' if edge.get('is_directed') else '–'} {edge['target']}"]
    if "relation" in edge:
        words.append(edge["relation"])
    if "label" in edge:
        words.append(f"{reasons.label} {_value(edge['label'])}")
    if "time" in edge:
        words.append(f"at {edge['time']}")
    if edge.get("rows", 1) > 1:
        words.append(f"and {count(edge['rows'] - 1, 'more row')} between them")
    return ", ".join(words)


def _value(label: object) -> str:
    return f"{label:.4g}" if isinstance(label, float) else repr(label)


def _model_lines(reasons: Reasons) -> list[str]:
    """One model that has no biases would only repeat the headline."""
    if len(reasons.models) == 1 and "biases" not in reasons.models[0]:
        return []
    what = (
        "What each model gives" if reasons.probability is None else "The probability by each model"
    )
    lines = ["", what]
    for model in reasons.models:
        lines.append(
            f"  {model['gives']:9.4g}  {title_of(model['name'])}, at {model['weight']:.0%}"
        )
        if biases := model.get("biases"):
            lines.append(
                f"{'':13}It starts from the mean of {biases['mean']:.4g}, with the source's bias "
                f"of {biases['source']:+.3g} and the target's of {biases['target']:+.3g}."
            )
    return lines


def printable(text: str) -> str:
    """Escape any control characters, which the terminal would act on."""
    return text if text.isprintable() else repr(text)
