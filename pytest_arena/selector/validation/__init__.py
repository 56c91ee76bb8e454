"""The validator. It reads the files that it is given and nothing else, and trusts none of them."""
