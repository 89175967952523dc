"""What a run leaves behind, and how it reads.

engine -> standings -> record (of one series) -> run (of all) -> sweep (of several runs) -> summary
"""
