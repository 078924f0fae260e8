"""`inspect`'s findings as text."""

from collections.abc import Iterator
from typing import Any

from vicinal.errors import quoted
from vicinal.notes import count
from vicinal.report.summary import ceiling_sentence

_TITLES = {"wl_classes": "WL classes", "self_loops": "Self-loops"}
_MAX_CLASSES = 12


def render_facts(facts: dict[str, Any]) -> str:
    apart = "columns", "labels", "warnings", "homophily", "wl_ceiling"
    lines = [
        f"{_TITLES.get(name, name.replace('_', ' ').capitalize()):<19}{_shown(value)}"
        for name, value in facts.items()
        if name not in apart
    ]
    lines += [*_columns(facts["columns"]), *_labels(facts.get("labels", {}))]
    if ceiling := facts.get("wl_ceiling"):
        lines += ["", ceiling_sentence(ceiling)]
        for clash in ceiling["clashes"][:3]:
            items = ", ".join(
                f"{each['name']!r} is {each['label']!r}" for each in clash["items"][:4]
            )
            lines += [f"  {clash['rows']:,} alike: {items}"]
    if facts["warnings"]:
        lines += ["", "Warnings", *(f"  {text}" for text in facts["warnings"])]
    return "\n".join(lines)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_shown(each)}" for name, each in value.items())
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,.0f}" if value == int(value) or abs(value) >= 1000 else f"{value:.3g}"


def _columns(columns: list[dict[str, Any]]) -> Iterator[str]:
    groups: dict[str, dict[str, list[Any]]] = {}
    for each in columns:
        groups.setdefault(each["table"], {}).setdefault(each.get("type", each["role"]), []).append(
            each
        )
    for table, kinds in groups.items():
        yield from ("", table)
        for kind, members in kinds.items():
            blanks = sum(each.get("blanks", 0) for each in members)
            asides = [count(len(members), "column")] * (len(members) > 1) + [
                count(blanks, "blank")
            ] * (blanks > 0)
            names = quoted(each["name"] for each in members)
            yield f"  {kind:<10}{names}" + (f" ({', '.join(asides)})" if asides else "")


def _labels(labels: dict[str, Any]) -> Iterator[str]:
    for name, label in labels.items():
        yield from ("", f"Label {name!r}: {label['labelled']:,} known, {label['blank']:,} blank")
        if label["type"] == "number":
            yield "  " + _shown({key: label[key] for key in ("min", "median", "mean", "max")})
        classes = sorted(label.get("classes", {}).items(), key=lambda each: -each[1])
        for value, size in classes[:_MAX_CLASSES]:
            yield f"  {size / label['labelled']:6.1%}  {value!r} ({size:,})"
        if rest := len(classes[_MAX_CLASSES:]):
            yield f"  and {count(rest, 'smaller class')}"
        if "homophily" in label:
            chance = label["homophily_by_chance"]
            yield f"  Homophily {label['homophily']:.2f}, against {chance:.2f} by chance"
