"""Versions and runs, as a history that is only ever added to."""
