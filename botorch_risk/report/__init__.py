"""A study's result as text, as Plotly figures, and as a page that holds both.

Nothing is imported here, so that printing a study does not load Plotly.
"""
