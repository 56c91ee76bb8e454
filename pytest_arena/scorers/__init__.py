"""Making a Score of an Answer."""
