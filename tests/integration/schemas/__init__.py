"""Derived Avro schemas, and their equality with those of Debezium."""
