"""Rows meet a formula: blocks for the core, and the passes that every model makes over them."""
