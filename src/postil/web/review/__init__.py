"""The review page, and the JSON API behind it."""
