"""Finds a site's pages by following links, so that the benchmark covers all of them."""

import html
import re
from urllib.parse import urljoin


def crawl_pages(client, start_paths):
    """One path for each URL pattern, excluding downloads."""
    paths_by_pattern, queue = {}, list(start_paths)
    for path in queue:
        pattern = re.sub(r"=[^&]*|\d+", "", path)
        if pattern in paths_by_pattern or not re.fullmatch(r"/[^?]*/(\?.*)?|/", path) or "file=" in path:
            continue
        response = client.get(path)
        is_page = response.is_success and response.headers["Content-Type"].startswith("text/html")
        paths_by_pattern[pattern] = path if is_page else None
        links = re.findall(r'href="([^"#]+)', response.text) if is_page else []
        queue += [urljoin(path, html.unescape(link)) for link in links]
    return list(filter(None, paths_by_pattern.values()))
