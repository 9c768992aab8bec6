"""Tables, plots and pages, generated from results directories."""
