"""Writes example data as the tables that a user would bring.

Each demo writes its tables, and returns the arguments that fit them. All but the shop are real data
that ship with Vicinal's dependencies.
"""

from pathlib import Path

import numpy as np
import polars as pl

from vicinal.io.writing import write_table

_NEIGHBOURS = 5
_LABELLED_ONE_IN = 5


def digits(folder: Path) -> list[object]:
    """Write handwritten digits (Alpaydin and Kaynak, UCI), each joined to the most similar ones."""
    from sklearn.datasets import load_digits
    from sklearn.neighbors import kneighbors_graph

    images = load_digits()
    ids = pl.Series("id", [f"image-{number:04}" for number in range(len(images.data))])
    is_blank = np.random.default_rng(0).random(len(ids)) > 1 / _LABELLED_ONE_IN
    label = pl.Series("digit", images.target).set(pl.Series(is_blank), None)
    pixels = pl.DataFrame(images.data.astype(int), images.feature_names)
    sources, targets = kneighbors_graph(images.data, _NEIGHBOURS).nonzero()

    nodes = folder / "images.csv"
    edges = folder / "similar.csv"
    write_table(pl.DataFrame([ids, label, *pixels]), nodes)
    write_table(pl.DataFrame({"source": ids.gather(sources), "target": ids.gather(targets)}), edges)
    return ["--nodes", nodes, "--edges", edges, "--label", "digit"]


def characters(folder: Path) -> list[object]:
    """Write how often the characters of Les Misérables meet (Knuth, 1993)."""
    import networkx as nx

    rows = list(nx.les_miserables_graph().edges(data="weight"))
    edges = folder / "meetings.csv"
    write_table(pl.DataFrame(rows, ["source", "target", "chapters"], orient="row"), edges)
    return ["--edges", edges]


def meetings(folder: Path) -> list[object]:
    """Write the same table as `characters`, with the number of shared chapters as the label."""
    return [*characters(folder), "--label", "chapters", "--label-type", "number"]


def compounds(folder: Path) -> list[object]:
    """Write a series of sodium channel blockers with their activities (ChEMBL assay 2321810)."""
    from rdkit import RDConfig

    data = Path(RDConfig.RDContribDir, "FreeWilson", "data")
    graphs = folder / "compounds.csv"
    lines = map(str.split, (data / "CHEMBL2321810.smi").read_text("utf-8").splitlines())
    series = pl.DataFrame(list(lines), ["smiles", "name"], orient="row")
    activity = pl.read_csv(data / "CHEMBL2321810_act.csv", infer_schema=False)
    activity.columns = ["name", "activity"]
    write_table(series.join(activity, "name", maintain_order="left"), graphs)
    return ["--graphs", graphs, "--label", "activity"]


def shop(folder: Path) -> list[object]:
    """Write a simulated shop's tables, to predict who will place no order next month."""
    from vicinal.cli.simulated_shop import shop_tables

    for name, frame in shop_tables().items():
        write_table(frame, folder / "shop" / f"{name}.csv")
    return [
        *("--database", folder / "shop", "--entity", "customers", "--events", "orders"),
        *("--outcome", "count(*) = 0", "--window", "30d", "--active", "90d"),
    ]


DEMOS = {"node": digits, "edge": meetings, "link": characters, "graph": compounds, "future": shop}
