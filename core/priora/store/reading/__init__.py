"""Reading the store into memory, for workers, trainers and exports."""
