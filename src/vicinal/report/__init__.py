"""Presents a run's results as text, as a web page and as pictures."""

from vicinal.report.page import render_page
from vicinal.report.summary import render_summary

__all__ = ["render_page", "render_summary"]
