"""The `cpm` command: parse, call the library, print. Heavy imports wait until a command needs them."""

from cpmregistry.cli import analysis, exchange, governance, plugins, reviews, studies, versions
from cpmregistry.cli.app import app, main

__all__ = ["analysis", "app", "exchange", "governance", "main", "plugins", "reviews", "studies", "versions"]
