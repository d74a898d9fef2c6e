"""How much one request may ask. The limits on a single event are in `events.rules`."""

BODY_BYTES = 8_000_000
HEAD_BYTES = 1_000_000
QUERY_BYTES = 32_000
RECORDS = 10_000  # in one post
RESULTS = 1000
OFFSET = 10_000
IDS = 5000  # in one list of a query
RULES = 100  # of one kind
UPLOAD_SECONDS = 30
