"""Exponentially decayed counters: their keys, their arithmetic and their top lists."""
