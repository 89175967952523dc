"""The methods: each is a mixer and a keeper of the limits, put together for the one loop."""
