"""Every record that counted, as Parquet in a folder that all workers share. See docs/archive.md."""
