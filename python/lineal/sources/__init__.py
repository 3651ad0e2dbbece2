"""Reads any source as batches of named columns. It knows nothing of models."""
