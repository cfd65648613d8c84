"""The HMM and memory-based taggers that the papers use as baselines, in NumPy alone."""
