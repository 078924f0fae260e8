"""What the tables hold: nodes, edges, labels and times, and the examples to predict."""
