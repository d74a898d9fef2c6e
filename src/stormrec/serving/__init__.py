"""Answering queries, from the embedded engine's tables or from Memcached and Redis."""
