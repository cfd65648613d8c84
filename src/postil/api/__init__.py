"""The public functions, which `postil` exports and the command line calls."""
