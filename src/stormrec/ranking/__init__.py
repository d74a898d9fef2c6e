"""From tables to ranked lists. Stages and queries share this code, wherever the rows come from."""
