"""Work that may never end, and so runs in the processes of `time_limit`.

Each module is imported by a fresh interpreter, so it imports little.
"""
