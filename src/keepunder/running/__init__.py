"""Takes users' data through the engine: a whole table, or one round at a time.

replay | sweep -> series -> dealing (into blocks) -> workers -> batches -> stream -> feed, accounts -> engine
agent -> live -------------------------------------------------------------^
"""
