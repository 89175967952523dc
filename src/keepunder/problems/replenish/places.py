"""The named places of a shelf's two vectors. Saved states keep the decision's."""

# A decision: the order, the stock that meets this round's demand, the rounds until a first order arrives, the
# item's terms, and then what is to arrive in each later round, this order included.
ORDER, AVAILABLE, WAIT, LEAD, HOLDING, SHORTAGE, INCOMING = range(7)

# A cell's context, from the scout: the median of its demand, the mean error of that, its mean, whether it is
# counted in pieces, and how many cells ago its series last had one, or 0. The rules add the demand that they
# expect to lose in the round of the order's arrival, and the chance that any is lost.
CENTRE, SCALE, MEAN, WHOLE, SINCE, EXPECTED_LOST, STOCKOUT_CHANCE, CONTEXT_WIDTH = range(8)
