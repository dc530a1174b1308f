"""Traffic, LiDAR and cameras, written in OPV2V-H's layout."""
