"""Fitting, evaluating and publishing models."""
