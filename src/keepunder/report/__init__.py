"""Reports: a run or a sweep as one page that works offline.

presenter (what a job shows) -> sections (of one series) -> overview (of a run or a sweep) -> page
"""
