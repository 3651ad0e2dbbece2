"""What text means, in a file's cell or a table's: a number, a date, a truth, a label or a gap."""
