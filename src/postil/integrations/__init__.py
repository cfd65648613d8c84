"""postil inside other tools."""
