"""Import and export of a competition folder: tallyboard.yaml and the files that it references."""
