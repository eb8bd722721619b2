"""An organizer's actions on one phase of all languages of a track."""
