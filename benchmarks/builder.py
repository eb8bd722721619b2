"""Times `tallyboard build-emoji-task` on generated posts, relative to parsing their JSON.

Usage: python -m benchmarks.builder [POSTS]
"""

import json
import random
import resource
import subprocess
import sys
import time
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

EMOJIS = ["❤️", "👍🏽", "🇮🇹", "🤷‍♀️", *map(chr, range(0x1F600, 0x1F640))]


def write_posts(path: Path, post_count: int) -> None:
    """The worst case: every post has an emoji, 90% of the posts are selected, and timestamps are unsorted."""
    rng = random.Random(0)
    words = ["".join(rng.choices("aeioubcdlmnprstè", k=rng.randint(2, 9))) for _ in range(50_000)]
    cumulative_weights = list(accumulate(1 / rank for rank in range(1, len(EMOJIS) + 1)))
    with path.open("w", encoding="utf-8") as file:
        for index in range(post_count):
            emojis = rng.choices(EMOJIS, cum_weights=cumulative_weights, k=2 if index % 10 == 0 else 1)
            text = " ".join(["@someone", *rng.choices(words, k=12), *emojis, f"https://example.org/{index}"])
            created_at = datetime.fromtimestamp(rng.randrange(1_500_000_000, 1_600_000_000), UTC)
            print(json.dumps({"id": index, "created_at": created_at.isoformat(), "text": text}), file=file)


def main(post_count: int) -> None:
    with TemporaryDirectory() as directory:
        posts = Path(directory, "posts.jsonl")
        write_posts(posts, post_count)
        start = time.perf_counter()
        with posts.open(encoding="utf-8") as file:
            for line in file:
                json.loads(line)
        parse_seconds = time.perf_counter() - start

        command = Path(sys.executable).with_name("tallyboard")
        start = time.perf_counter()
        subprocess.run([command, "build-emoji-task", posts, Path(directory, "task"), "--language", "it"], check=True)
        build_seconds = time.perf_counter() - start
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    cpu_seconds = usage.ru_utime + usage.ru_stime
    print(f"{post_count:,} posts: {build_seconds:.1f} s ({cpu_seconds:.1f} s of CPU), {megabytes:.0f} MB")
    print(f"{build_seconds / parse_seconds:.1f} times as long as json.loads on each line ({parse_seconds:.1f} s)")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
