"""Linking the members of a split word or particle verb, and making their lemmas agree."""
