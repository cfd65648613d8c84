"""Learning from a corpus how it annotates split words and particle verbs."""
