"""Backups of generated data from each release, with snapshots of API responses. Later versions must restore them."""
