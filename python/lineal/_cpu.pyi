levels: str
