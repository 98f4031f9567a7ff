"""Measures the product on the test bed. See docs/performance.md."""
