"""From a history to features, forecasts, and the past errors of similar rounds."""
