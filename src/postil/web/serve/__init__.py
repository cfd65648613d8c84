"""`postil serve`: a page, a JSON API, and the protocols of UDPipe and Pyrrha."""
