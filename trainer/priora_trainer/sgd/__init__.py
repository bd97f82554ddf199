"""What BPR, WARP and SGD-MF share: stochastic gradient descent against sampled negatives."""
