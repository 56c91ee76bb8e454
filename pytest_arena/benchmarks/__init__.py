"""The built-in domains. Only the registry names them."""
