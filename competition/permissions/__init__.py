"""All access rules. Pages, endpoints and exports call these functions, and define none."""
