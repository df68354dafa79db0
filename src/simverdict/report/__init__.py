"""Figures and the page. Computes no statistic."""
