"""The stages in one process, on one file or on none."""
