"""What a scout tells the rules of each cell: the names of the columns of its context."""

(
    CENTRE,  # the forecast
    SCALE,  # its mean absolute error
    REACH_BELOW,  # how far the worst error in memory would reach to either side today
    REACH_ABOVE,
    REMEMBERED,  # how many errors those are the worst of
    NON_NEGATIVE,  # 1 if all outcomes so far were,
    WHOLE,  # and 1 if all were whole numbers
    CONTEXT_WIDTH,
) = range(8)
