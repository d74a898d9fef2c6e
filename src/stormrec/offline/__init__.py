"""Replaying a log through the live stages: for training data, and to measure the model."""
