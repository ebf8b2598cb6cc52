"""From files and DataFrames to labelled statements."""
