"""Predict who rates which film: python examples/link_prediction.py ml-latest-small [EPOCHS]"""

import sys

import torch
from sklearn.metrics import roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits

import vicinal

torch.manual_seed(0)
tables = vicinal.read(
    nodes={"movie": f"{sys.argv[1]}/movies.csv"},
    edges={("user", "rates", "movie"): f"{sys.argv[1]}/ratings.csv"},
    ignore="title",
)
x = tables.to_features(ids=True)
train, _, test = tables.split_links(val_fraction=0)
gnn = vicinal.models.GNN(
    "sage", x.shape[1], 32, 32, input_linear=True, relations=train.graph.relations
)
optimiser = torch.optim.Adam(gnn.parameters(), lr=0.01)
sampler = vicinal.sampling.NeighbourSampler(train.graph, [10, 5], features=x)

for _ in range(int(sys.argv[2]) if len(sys.argv) > 2 else 3):
    train = train.resampled()
    for sample in sampler.batches(train.pairs, 4096):
        h = gnn(sample.x, sample.blocks)
        logits = vicinal.ops.edge_dot(h, h, sample.index)
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(logits, train.y[sample.rows]).backward()
        optimiser.step()

h = gnn.eval().infer(x, test.graph)
print(f"Test ROC AUC: {roc_auc_score(test.y, vicinal.ops.edge_dot(h, h, test.pairs)):.3f}")
