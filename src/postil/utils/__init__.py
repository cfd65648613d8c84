"""Utilities that know nothing of tagging."""
