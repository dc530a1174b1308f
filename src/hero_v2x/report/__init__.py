"""Tables, plots, the report and the viewer."""
