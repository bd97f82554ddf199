"""The model file format: a schema for each format version, a reader and a writer."""
