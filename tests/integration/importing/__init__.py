"""`kfanin import`, from ksqlDB and from Debezium."""
