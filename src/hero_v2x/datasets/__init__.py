"""Sensor data sets behind one interface."""

from hero_v2x.datasets.base import Camera, Dataset, Frame, Labels, Sample
from hero_v2x.datasets.clouds import Cloud
from hero_v2x.datasets.layouts import open_dataset

__all__ = ["Camera", "Cloud", "Dataset", "Frame", "Labels", "Sample", "open_dataset"]
