"""PIE (Manjavacas, Kádár and Kestemont 2019), for the `pie` and `creten` recipes."""
