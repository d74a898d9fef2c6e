"""A bolt for each stage, in a file of the stage's name. `base.py` has what they all do."""
