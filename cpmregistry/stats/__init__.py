"""Arithmetic on arrays. No files and no models."""
