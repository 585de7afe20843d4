"""Routes with `where`, `select` or the shape of ksqlDB."""
