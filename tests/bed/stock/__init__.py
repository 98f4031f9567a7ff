"""OpenShift's own controllers, run on the bed. See docs/explanation/stock-controllers.md."""
