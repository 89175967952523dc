"""From a history to forecasts, and the scale of their errors."""
