"""From a history to a forecast and the scale of its error, by regressions that learn online."""
