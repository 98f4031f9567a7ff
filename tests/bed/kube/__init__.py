"""A real Kubernetes API server, and clients for it."""
