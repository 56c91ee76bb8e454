"""The validator, which trusts none of a dataset's files. Start reading in `checks.py`."""
