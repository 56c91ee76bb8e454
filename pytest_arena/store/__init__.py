"""What a run leaves on the disk: its journal and its folder."""
