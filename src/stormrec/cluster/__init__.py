"""The stages on a topology: its protocol, and its clients of Kafka, Redis and Memcached."""
