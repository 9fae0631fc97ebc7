"""Fitting and exporting VarxHAP. Needs torch."""
