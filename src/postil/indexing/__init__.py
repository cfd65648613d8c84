"""An edition's word index: its entries, their order, and its output formats."""
