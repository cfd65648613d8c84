"""Training code that all systems share: data, recipes, the loop and calibration."""
