"""Charts as plain geometry; `parts/chart.html` draws them as SVG."""
