collect_ignore = ["v1", "v2"]  # their suite files are samples, not tests
