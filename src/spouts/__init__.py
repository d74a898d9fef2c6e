"""The spout."""
