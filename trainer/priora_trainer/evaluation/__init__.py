"""Hiding interactions from a fit, and measuring how well a model predicts them."""
