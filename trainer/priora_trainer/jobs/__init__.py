"""A deployment's training run, search and scheduler: all of the trainer that touches the store."""
