"""The front end: one HTTP API, and a dashboard, over an embedded store or a topology."""
