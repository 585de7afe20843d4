"""The image, the packages and the manual."""
