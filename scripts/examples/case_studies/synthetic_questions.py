"""Synthetic multi-hop questions in WikiHop's format. Results on them do not transfer to WikiHop."""

import random
import string

from scripts.examples.case_studies.wikihop import Question

CHAIN_COUNT = 4
_LAKE_TEMPLATES = ("{lake} lies near {town}.", "{lake} is deep. It feeds the wells of {town}.")
_TOWN_TEMPLATES = ("{town} is in {province}.", "{town} has a market. It belongs to {province}.")


def generate_questions(count: int, seed: int) -> list[Question]:
    """Generate questions for a lake's town (one document) or its province (two documents).

    Each question has four chains of lake, town and province, with random names, in shuffled documents.
    """
    rng = random.Random(seed)

    def generate_name() -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=7)).title()

    questions = []
    for _ in range(count):
        chains = [
            {
                "lake": f"Lake {generate_name()}",
                "town": f"{generate_name()} Town",
                "province": f"{generate_name()} Province",
            }
            for _ in range(CHAIN_COUNT)
        ]
        supports = [
            rng.choice(templates).format(**chain)
            for chain in chains
            for templates in (_LAKE_TEMPLATES, _TOWN_TEMPLATES)
        ]
        supports.append("{} borders {}.".format(*(chain["province"] for chain in rng.sample(chains, 2))))
        rng.shuffle(supports)
        relation = rng.choice(["town", "province", "province"])
        candidates = sorted(
            chain[entity_type].lower() for chain in chains for entity_type in ("town", "province")
        )
        query = f"{relation} {chains[0]['lake']}".lower()
        questions.append(Question(query, supports, candidates, chains[0][relation].lower()))
    return questions
