"""Vary a training text without changing its score: swap names, and add neutral sentences around it."""

import random
import re
from typing import NamedTuple

import numpy as np

from pcl.stats.arrays import Floats

_GIVEN_NAMES = """
    Aaliyah Abdul Adebayo Ahmed Aisha Alejandro Alice Amina Ana Andre Andrew Anjali Anna Arjun Ayesha
    Barbara Ben Bilal Carlos Carmen Catherine Chloe Chris Claire Daniel Darnell David DeShawn Diego Dmitri
    Ebony Elena Elizabeth Emeka Emma Esther Farah Francisco George Grace Hamid Hana Hannah Hassan Helen
    Hiroshi Ibrahim Imani Irina Isaac Jack James Jane Jennifer Jessica Joe John Jose Joseph Juan Karen
    Keisha Kevin Khadija Kofi Kumari Kwame Latoya Laura Leila Linda Ling Lisa Luis Malik Margaret Maria Mark
    Mary Mei Michael Michelle Miguel Min-jun Miriam Muhammad Mustafa Nadia Ngozi Nimal Omar Patrick Paul
    Peter Rachel Rajesh Richard Robert Rosa Ruth Samira Sanjay Sarah Shlomo Sipho Sofia Sunita Susan Tariq
    Thandi Thomas Tom Tyrone Wanjiru William Xavier Yusuf Zainab
""".split()
_FAMILY_NAMES = """
    Abdi Adeyemi Ahmed Ali Anderson Banda Begum Brown Campbell Castillo Chen Clark Cohen Cruz Davis Diallo
    Dlamini Evans Fernando Garcia Goldberg Gonzalez Gupta Haddad Hall Hernandez Ivanov Jackson Jefferson
    Johnson Jones Kamau Kaur Kelly Khan Kim Kowalski Lee Lopez Mahmoud Martin Mensah Mohamed Murphy Nguyen
    Novak O'Brien Okeke Patel Perera Popescu Rodriguez Rossi Santos Schmidt Sharma Silva Singh Smith Tanaka
    Taylor Thompson Wang Williams Wilson Yazzie Yilmaz
""".split()

_WORD = r"[A-Z][a-z]+(?:[-'][A-Z][a-z]+)?"
PERSON = re.compile(
    rf"""\b(?:{"|".join(_GIVEN_NAMES)})\b(?:\ {_WORD})?
    | (?:(?<=\bMr\ )|(?<=\bMs\ )|(?<=\bMrs\ )|(?<=\bMr\.\ )|(?<=\bMs\.\ )|(?<=\bMrs\.\ )){_WORD}(?:\ {_WORD})?
    | (?<=["”]\ said\ ){_WORD}\ {_WORD}(?=[,.])
    | \b{_WORD}\ {_WORD}(?=,\ \d\d?,)""",
    re.VERBOSE,
)
_PRONOUN = re.compile(r"\b(?:He|She|he|she)(?= \w)")
_MOST_CHARACTERS = 900  # a joined text has to fit in one window


class Example(NamedTuple):
    """A text with its training targets."""

    text: str
    targets: Floats  # [1 + categories]: probabilities
    marks: Floats  # [characters]: whether each is in a patronizing phrase


def swap_names(example: Example, rng: random.Random) -> Example:
    """Replace every personal name, and sometimes the first "he" or "she", with a random name."""
    text, targets, marks = example
    places = [match.span() for match in PERSON.finditer(text)]
    if not places and rng.random() < 0.5 and (pronoun := _PRONOUN.search(text)):
        places = [pronoun.span()]
    for start, end in reversed(places):
        name = rng.choice(_GIVEN_NAMES)
        if " " in text[start:end] or rng.random() < 0.5:
            name += f" {rng.choice(_FAMILY_NAMES)}"
        text = text[:start] + name + text[end:]
        marks = np.concatenate([marks[:start], np.full(len(name), marks[start]), marks[end:]])
    return Example(text, targets, marks)


def surround(example: Example, neutral: list[Example], rng: random.Random) -> Example:
    """Put up to six neutral sentences around the text. The result is as patronizing as its worst part."""
    parts = [example]
    for sentence in rng.sample(neutral, rng.randint(1, 6)):
        if sum(len(part.text) for part in (*parts, sentence)) < _MOST_CHARACTERS:
            parts.append(sentence)
    rng.shuffle(parts)
    marks = np.concatenate([np.append(part.marks, 0) for part in parts])
    return Example(" ".join(part.text for part in parts), np.max([part.targets for part in parts], 0), marks)
