"""A global forecasting model: one learner for all the series of a panel, and all the steps of a horizon.

grid -> decomposition (level, season, scale) -> inputs -> network ---------.
                      '-> members (theta, quantiles, own, the user's) -> blend -> fan
"""
