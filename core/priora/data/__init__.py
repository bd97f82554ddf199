"""Plain values: IDs, vocabularies, interactions, items and the rules that turn events into feedback."""
