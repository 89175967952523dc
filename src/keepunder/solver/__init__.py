"""Minimises an expert's convex problem, and proves how close it came."""
