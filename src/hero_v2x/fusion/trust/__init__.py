"""Keeping a faulty or lying collaborator from taking over."""
