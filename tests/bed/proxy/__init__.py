"""Proxies that record what the product sends, and break the answers on request."""
