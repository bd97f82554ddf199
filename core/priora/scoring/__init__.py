"""The factor model and what follows from it: scores, priors, fold-in, intervals and the top k."""
