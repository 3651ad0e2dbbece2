"""The functions and classes that fit models."""
