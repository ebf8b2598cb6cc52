"""Hierarchical Relation Structure (Zhang et al., 2018): a relation is its cluster, itself and a sub-relation."""
