"""Tokenization, sentence segmentation, and the normalization of forms."""
