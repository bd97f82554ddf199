"""The compiled loops of the signals and the ranker. Only a process that has a ranker imports them."""
