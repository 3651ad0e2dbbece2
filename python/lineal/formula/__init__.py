"""From a formula's text to design columns. Nothing here runs a user's code."""
