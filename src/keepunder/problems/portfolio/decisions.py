"""A proposal or a decision is the assets' weights, and then these entries. States keep them in this order."""

EXTRAS = 4
COST, THRESHOLD, PATTERNS, OUTSIDE = range(-EXTRAS, 0)
# COST       what an expert's trade costs, in fees and at the price of turnover
# THRESHOLD  that of CVaR's surrogate
# PATTERNS   the experts' share of a decision, beside the core's
# OUTSIDE    1 if a decision breaks the mandate that is in force when it is made, else 0
