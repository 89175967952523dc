"""From a history to the log-odds of an incident, by classifiers that learn online."""
