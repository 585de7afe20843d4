"""plan, preview, schemas, verify and cutover."""
