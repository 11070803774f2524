"""The client interface on confluent-kafka (librdkafka)."""
