"""Figures. Each is a `Chart`: the numbers that it shows, and a way to draw them."""
