"""Object-level collaborative perception that holds up under pose error and delay."""

__version__ = "0.1.0"
