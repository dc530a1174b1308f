"""Average precision, calibration error, disturbances and the benchmark."""
