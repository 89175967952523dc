"""A global quantile regression of demand, in which seasons, promotions and levels multiply.

levels (an item's moving averages) ---.
assortment (the index of all items) --+-> inputs -> network -> a fan for each round ahead
seasons (both, in earlier cycles) ----'
"""
