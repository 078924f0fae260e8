"""Checks report.html, as text and in a browser."""

import html
import json
import os
import re
import shutil
import subprocess

import polars as pl
import pytest

import vicinal
from tests.selection.test_search import JOBS, NODES

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
ATTACK = "<script>document.title='hacked'</script>" + "W" * 60
# Frames give exact widths, which a headless window does not.
MEASURE = """<script>onload = () => document.body.append(JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page, contentWindow: frame}) => ({
    overflow: page.documentElement.scrollWidth - frame.innerWidth,
    first: page.querySelector("p").textContent,
    headings: [...page.querySelectorAll("h2")].map(each => each.textContent).join(),
    charts: [...page.querySelectorAll("svg")].filter(each => each.clientWidth > 200).length,
    molecules: [...page.images].filter(each => each.naturalWidth).length,
    outside: page.scripts.length + frame.performance.getEntriesByType("resource").length,
  }))))</script>"""
OFFLINE = "--disable-background-networking --disable-component-update --disable-sync --no-first-run"


def fit(task, out):
    tables, roles = JOBS[task]
    if task == "node":
        tables = tables | {"nodes": NODES.with_columns(pl.col("town").replace("Ayr", ATTACK))}
    return vicinal.fit(task, **tables, **roles, model="gat", epochs=2, out=out)


def test_users_text_stays_text_in_the_page_and_in_a_notebook(tmp_path):
    result = fit("node", tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "nan" not in page
    assert html.escape(result.metrics["verdict"]["sentence"]) in result._repr_html_()


@pytest.mark.skipif(BROWSER is None, reason="needs chromium or google-chrome")
def test_every_task_wide_and_narrow(tmp_path):
    results = {task: fit(task, tmp_path / task) for task in JOBS}
    views = [(task, width) for task in JOBS for width in (1200, 360)]
    pages = {
        task: html.escape((tmp_path / task / "report.html").read_text("utf-8")) for task in JOBS
    }
    frames = [f'<iframe width={width} srcdoc="{pages[task]}"></iframe>' for task, width in views]
    (tmp_path / "all.html").write_text(f"<meta charset=utf-8>{MEASURE}{''.join(frames)}", "utf-8")
    flags = f"--headless --disable-gpu --disable-quic --dump-dom {OFFLINE}".split()
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium does not start as root without it.
    line = [
        BROWSER,
        *flags,
        f"--user-data-dir={tmp_path}/profile",
        (tmp_path / "all.html").as_uri(),
    ]
    dom = subprocess.run(line, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.findall(r'\[\{"overflow".*\]', dom)[0]))
    for (task, _), page in zip(views, seen, strict=True):
        assert page["first"] == results[task].metrics["verdict"]["sentence"]
        assert page["overflow"] <= 0
        assert page["charts"] in (4, 5)
        assert page["outside"] == 0
        assert ("Residuals" if task == "edge" else "Confusion matrix") in page["headings"]
        assert (page["molecules"] > 0) == (task == "graph")
