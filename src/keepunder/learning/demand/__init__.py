"""A global model of demand, in which seasons, promotions and levels multiply.

levels (an item's moving averages) --.
market (the assortment's index) -----+-> inputs -> network -> a fan for each round ahead
seasons (both, in earlier cycles) ---'
"""
