"""The servers and clients that end-to-end tests run against. Everything is on loopback."""
