"""Ways to weigh experts by their past losses. Each follows `keepunder.engine.parts.Mixer`."""
