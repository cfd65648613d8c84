"""Text and HTML reports. They take results as plain data, with the keys of the JSON output."""
