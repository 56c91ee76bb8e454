"""Reading what earlier releases stored. Nothing outside this package sees an old shape."""
