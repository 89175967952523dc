"""What the models that learn from the past have in common: a round's features, and a neural network."""
