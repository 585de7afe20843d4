"""Reloads, shutdown, metrics and status, as an operator meets them."""
