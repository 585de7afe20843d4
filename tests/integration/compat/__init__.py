"""Stock clients, frameworks and tools, through the proxy."""
