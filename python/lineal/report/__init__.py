"""One HTML page about a fit, with its images inside it."""

import importlib.util

from lineal.errors import missing_extra

if not all(map(importlib.util.find_spec, ("jinja2", "matplotlib"))):
    raise missing_extra("the report", "plot")

from lineal.report.page import write_report
