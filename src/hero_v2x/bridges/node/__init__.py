"""The live node: one agent that shares and fuses over Zenoh. Start reading at `node.py`."""
