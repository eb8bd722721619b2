"""The organizer dashboard, announcements, the forum and the audit log page."""
