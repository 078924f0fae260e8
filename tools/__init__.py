"""Programs that build the manual."""
