"""Make users' text safe to print: a terminal would act on its control characters."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def replace_control_characters(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)
