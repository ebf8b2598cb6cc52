"""Labels, statements, queries, and the graph that indexes them."""
