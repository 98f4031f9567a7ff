"""OpenShift's own controllers, run on the bed. See docs/stock-controllers.md."""
