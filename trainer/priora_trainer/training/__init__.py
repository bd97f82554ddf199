"""From interactions to a finished model: hold out, choose settings, calibrate, judge and refit."""
