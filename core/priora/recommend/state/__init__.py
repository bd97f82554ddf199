"""A model version brought up to date with the log.

One thread at a time updates it while any number read it, with no lock. That is safe because its arrays only
grow, a grown array replaces the old one before any index into it is published, and whatever a reader caches
carries the revision that it was computed from.
"""
