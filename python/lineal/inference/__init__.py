"""The statistics of a least-squares fit, one module per topic, as functions of an `Estimate`."""
