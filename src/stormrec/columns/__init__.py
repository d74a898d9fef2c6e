"""Flat arrays, the form that everything takes between stages, and the kernels that handle them."""
