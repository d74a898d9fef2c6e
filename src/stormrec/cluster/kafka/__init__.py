"""Records into Kafka and out of it."""
