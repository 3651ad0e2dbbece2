"""CSV files as people save them: bytes, then records, then the layout, then values."""
