"""A polite, crash-proof and fast web crawler."""

__version__ = "0.1.0"
