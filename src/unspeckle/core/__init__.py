"""Types, intensity scales and errors that every layer shares."""
