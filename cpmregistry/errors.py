"""Errors whose message is written for the user."""


class CpmError(Exception):
    """Something was refused. The message says why, and what to do."""


class NotEstimable(CpmError):
    """These data cannot give the statistic or the fit that was asked for."""


class Stale(CpmError):
    """The data hold nothing that the model has not already been fitted to."""
