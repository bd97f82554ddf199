"""What the service and the trainer share: the model, the store and the readers of interactions."""
