"""From stored values to the picture that a method sees, and back."""
