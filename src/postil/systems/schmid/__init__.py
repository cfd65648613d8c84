"""The character-LSTM tagger and attentional lemmatizer of Schmid (2019)."""
