"""From a stored run to its report: metrics, comparisons and gates."""
