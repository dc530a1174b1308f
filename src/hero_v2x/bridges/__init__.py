"""The live node, ETSI CPM and ROS 2."""
