"""The formats of model files, checkpoints and prepared folders, and migrations between them."""
