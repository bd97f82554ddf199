"""From interactions to a finished model: hold out, choose settings, calibrate, gate and refit."""
