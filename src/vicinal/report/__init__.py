"""A run's results for people to read."""

from vicinal.report.page import render_page
from vicinal.report.summary import render_summary

__all__ = ["render_page", "render_summary"]
