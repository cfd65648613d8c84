"""Read-only corpus formats."""
