"""Exactly once on Storm's acks, as plain objects. The spout and the bolts only carry their tuples.

docs/recovery.md describes the protocol as a whole.
"""
