"""Training and prediction: one loop, batches, checkpoints and model folders."""
