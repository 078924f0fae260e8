"""These modules write and open the folder that `vicinal prepare` makes for large graphs."""
