"""What is predicted: targets, splits, losses, metrics and baselines."""
