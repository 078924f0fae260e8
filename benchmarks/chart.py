"""Draws docs/speed.png from the table of training steps in docs/benchmarks.md.

python -m benchmarks.chart
"""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
MODELS = {
    "gcn": "#0072b2",
    "sage": "#e69f00",
    "gat": "#009e73",
    "residual-gcn": "#56b4e9",
    "residual-sage": "#d55e00",
    "residual-gat": "#cc79a7",
}


def main() -> None:
    rows = re.findall(
        r"(?m)^\| ([\w-]+) \| ([\w-]+) \| (?:[\d.–]+ \| ){4}([\d.]+)×",
        (DOCS / "benchmarks.md").read_text(),
    )
    ratios = {(graph, model): float(ratio) for graph, model, ratio in rows if model in MODELS}
    graphs = list(dict.fromkeys(graph for graph, _ in ratios))
    figure = Figure((10, 3.4), layout="constrained")
    axes = figure.subplots()
    for place, (model, colour) in enumerate(MODELS.items()):
        positions = [k + 0.15 * (place - 2.5) for k in range(len(graphs))]
        bars = axes.bar(
            positions, [ratios[g, model] for g in graphs], 0.14, color=colour, label=model
        )
        axes.bar_label(bars, fmt="%.1f", fontsize=7)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xticks(range(len(graphs)), graphs)
    axes.set_ylabel("Times faster")
    axes.set_title("A training step, against the fastest of PyG and DGL", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=2, loc="upper right")
    axes.margins(y=0.15)
    figure.savefig(DOCS / "speed.png", dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main()
