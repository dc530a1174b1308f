"""ETSI's Collective Perception Message, TS 103 324 v2.1.1. docs/cpm.md describes the mapping."""
