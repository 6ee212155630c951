"""Infers how to read a directory or table, for ``init`` and ``domainpath.label``."""
