"""The formats of OCT scanners, which are read and never written."""
