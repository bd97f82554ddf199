"""Holding interactions out of a fit, and measuring how well a model predicts them."""
