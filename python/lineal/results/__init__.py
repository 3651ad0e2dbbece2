"""Fits as users hold them. Their methods are doors to the functions that do the work."""
