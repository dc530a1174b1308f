"""Fitting what senders and receivers learn, from recordings with truth."""
