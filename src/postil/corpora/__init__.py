"""Corpus statistics, splitting and search."""
