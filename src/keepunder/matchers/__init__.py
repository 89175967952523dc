"""Ways to find the past rounds that resemble the present one. Each works with any problem."""
