"""Measures the product on the test bed. See docs/explanation/performance.md."""
