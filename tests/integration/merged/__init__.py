"""The `merge` and `hash` layouts, and their ledger."""
