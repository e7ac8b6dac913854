"""Networks. Each maps (image, mask, modality) to a restored image; see ``Generator``."""
