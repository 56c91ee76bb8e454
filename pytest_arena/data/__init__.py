"""Reading and writing tables; downloading and curating datasets."""
