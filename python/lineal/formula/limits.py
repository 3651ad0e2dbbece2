"""The sizes past which a formula is refused, which bound the time and memory that it can take."""

MAX_LENGTH = 200_000  # characters
MAX_CALL_LENGTH = 2_000
MAX_DEPTH = 30
MAX_DEGREE = 20
MAX_SPLINE_COLUMNS = 500
MAX_COLUMNS = 10_000
MAX_DENSE_LEVELS = 500  # up to this, the triangle of a category's dummies takes milliseconds
MAX_LEVEL_MEANS = 200_000_000  # the levels of the widest category, times the other columns
MAX_WAYS = 4  # of clustering, each of which doubles the work
