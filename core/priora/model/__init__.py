"""The fitted model and what can be computed from it. No SQL, no HTTP."""
