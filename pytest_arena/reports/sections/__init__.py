"""The parts of `report.json`, each worked out from a run. `report.py` puts them together."""
