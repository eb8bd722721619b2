"""What organizers do for teams: merging two, and uploading on behalf of one."""
