"""A trained selector: its features, its file, and how it is fitted."""
