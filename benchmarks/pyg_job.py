"""The least that a PyG user would write to train `vicinal fit node --model gcn`'s network.

python benchmarks/pyg_job.py NODES EDGES EPOCHS OUT
"""

import sys

import polars as pl
import torch
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.nn import GCNConv
from torch_geometric.utils import to_undirected

nodes, edges = pl.read_parquet(sys.argv[1]), pl.read_csv(sys.argv[2])
x = torch.tensor(nodes.drop("id", "label", "split").to_numpy(order="c"), dtype=torch.float32)
y = torch.tensor(nodes["label"].to_numpy()).long()
train, val = (torch.tensor(nodes["split"].eq_missing(s).to_numpy()) for s in ("train", "val"))
edge_index = to_undirected(torch.tensor(edges.to_numpy().T).long())
first, second = GCNConv(x.shape[1], 64, cached=True), GCNConv(64, int(y.max()) + 1, cached=True)
optimiser = torch.optim.Adam([*first.parameters(), *second.parameters()], 0.01, weight_decay=5e-4)


def logits(training: bool) -> torch.Tensor:
    h = first(dropout(x, 0.5, training), edge_index).relu()
    return second(dropout(h, 0.5, training), edge_index)


best_loss = float("inf")
for _ in range(int(sys.argv[3])):
    optimiser.zero_grad()
    cross_entropy(logits(True)[train], y[train]).backward()
    optimiser.step()
    with torch.no_grad():
        out = logits(False)
    if (loss := cross_entropy(out[val], y[val])) < best_loss:
        best_loss, best = loss, out
nodes.select("id", prediction=best.argmax(1).numpy()).write_csv(sys.argv[4])
