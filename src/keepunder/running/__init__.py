"""Takes users' data through the engine: a whole table, or one round at a time.

replay | sweep -> series (cut from the table) -> workers -> stream -> feed (rows to arrays) -> engine
agent ----------------------------------------------------^
"""
