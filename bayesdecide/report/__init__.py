"""A rule, or a comparison of methods, as one self-contained HTML page."""

from bayesdecide.report.page import write_report

__all__ = ["write_report"]
