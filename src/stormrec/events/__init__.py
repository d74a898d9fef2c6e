"""What users send, turned into valid `Events`: from files, tables, dicts and JSON."""
