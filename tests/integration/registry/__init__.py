"""The proxy and the schema registry: versions, references, contexts and other formats."""
