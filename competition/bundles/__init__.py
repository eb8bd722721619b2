"""Conversion of CodaLab and Codabench bundles to a `Definition`. No other package depends on their formats."""
