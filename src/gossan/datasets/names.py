"""Names of rocks, map units and the like, which people type in more than one way."""

import re
import unicodedata

# Control and zero-width characters, and full stops other than those inside a code or a number, as in Q.a and 0.5.
STRAY = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b-\u200f\u2060\ufeff]|\.(?!\w)|(?<!\w)\.(?!\d)")


def clean_name(text: str) -> str:
    """A name without stray marks or spaces, and with each accent joined to its letter."""
    return " ".join(unicodedata.normalize("NFC", STRAY.sub("", text)).split())


def name_key(text: str) -> str:
    """The form by which names are compared: case, spacing, stray marks and the form of an accent change nothing."""
    return clean_name(text.casefold())
