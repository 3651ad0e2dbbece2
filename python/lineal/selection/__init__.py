"""Judging and choosing models, and describing data."""
