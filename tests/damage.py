"""Random damage to the text of a file."""

from hypothesis import strategies as st

DAMAGE = st.tuples(st.floats(0, 1), st.integers(0, 400), st.text('\0\t\n\r :;,"=*&[{-9éH', max_size=3))


def damaged(text, damage):
    """With a stretch, or else the rest, replaced by stray characters."""
    where, length, stray = damage
    start = int(where * len(text))
    return text[:start] + stray + (text[start + length % 20 :] if length < 300 else "")
