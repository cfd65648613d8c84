"""Finding probable annotation errors in a corpus, from that corpus alone."""
