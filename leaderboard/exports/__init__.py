"""Organizers' exports of submissions, participants and the competition."""
