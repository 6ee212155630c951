"""Presents an experiment's intermediates as figures, tables and HTML pages."""
