"""Takes a whole table through the engine.

replay | sweep -> series (cut from the table) -> workers (a stream for each) -> results
"""
