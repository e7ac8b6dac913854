"""Restoring: the table of methods, and the frames, calibration and strength around one."""
