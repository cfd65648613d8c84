"""Tables with one token per row, whose columns are named by a header or a dialect."""
