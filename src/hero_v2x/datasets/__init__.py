"""Sensor data sets behind one interface."""
