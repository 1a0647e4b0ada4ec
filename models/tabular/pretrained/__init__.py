"""Networks that were trained elsewhere, as fixed features of images and texts."""
