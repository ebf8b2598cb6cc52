"""Hy-Transformer (Yu and Yang, 2021): link prediction on statements with qualifiers."""
