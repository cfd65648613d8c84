"""One package for each tagging system."""
