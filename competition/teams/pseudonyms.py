"""Random names that stand for teams on the boards."""

import secrets
from collections.abc import Container

ADJECTIVES = "Amber Azure Bronze Coral Crimson Golden Indigo Ivory Jade Lilac Olive Ruby Scarlet Silver Teal Violet"
NOUNS = "Badger Beaver Bison Condor Crane Dolphin Falcon Gecko Heron Ibex Lynx Marten Orca Puffin Raven Tapir"


def generate_pseudonym(existing: Container[str]) -> str:
    while True:
        words = (secrets.choice(choices.split()) for choices in (ADJECTIVES, NOUNS))
        if (pseudonym := f"{' '.join(words)} {100 + secrets.randbelow(900)}") not in existing:
            return pseudonym
