"""What a topology keeps in Redis: who may write, checkpoints, and the rows that queries read."""
