"""Models that learn from the past: forecasters, classifiers, and the features and network that they share."""
