"""What the Gibbs samplers share: a chain's state, its priors, the posterior that is kept, and diagnostics."""
