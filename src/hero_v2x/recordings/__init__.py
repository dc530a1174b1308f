"""Streams of messages on disk: reading, writing, importing and replaying them."""
