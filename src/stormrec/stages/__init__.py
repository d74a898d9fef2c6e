"""The algorithms, one stage to a file. `flow.py` lists them in order.

A bolt wraps one stage, and the embedded engine calls them all. Stages know of neither.
"""
