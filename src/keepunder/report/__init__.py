"""Reports: a run or a sweep as one page that works offline, and the reasons for one decision.

presenter (of a job) -> sections (of one series) -> overview (of a run) | tradeoff (of a sweep) -> page
reenactment (of one round) -> explanation
"""
