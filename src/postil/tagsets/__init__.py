"""A corpus's tags, and the parts and features that they are made of."""
