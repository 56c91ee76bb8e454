"""What `number` and `math` share: how a number is spelt, and where in a reply the answer is."""
