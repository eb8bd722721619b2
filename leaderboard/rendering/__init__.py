"""Renders tables and figures as CSV, XLSX, LaTeX, Markdown, SVG and PDF."""
