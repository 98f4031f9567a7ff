"""moto, furnished as an installer would leave an AWS account."""
