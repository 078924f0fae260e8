"""Train a GIN on a TU data set: python examples/graph_classification.py MUTAG.zip"""

import sys

import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

import vicinal

torch.manual_seed(0)
dataset = vicinal.read(graphs=sys.argv[1])
train, _, test = dataset.split(val_fraction=0, test_fraction=0.2)
gnn = vicinal.models.GNN("gin", dataset.num_features, 32, 32, num_layers=3)
head = vicinal.nn.GraphHead(32, dataset.num_classes, hidden_channels=32)
optimiser = torch.optim.Adam([*gnn.parameters(), *head.parameters()], lr=0.003)

for _ in range(50):
    for batch in DataLoader(train, batch_size=32, shuffle=True):
        optimiser.zero_grad()
        cross_entropy(head(gnn(batch.x, batch.graph), batch.graph), batch.y).backward()
        optimiser.step()

batch = next(iter(DataLoader(test, batch_size=len(test))))
predicted = head(gnn.eval()(batch.x, batch.graph), batch.graph).argmax(1)
print(f"Test accuracy: {(predicted == batch.y).float().mean():.3f}")
