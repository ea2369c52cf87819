"""Redraw the gallery's pictures by running its examples. Run `gossan demo demo` in the working directory first."""

import io
import re
from pathlib import Path

from matplotlib import pyplot
from PIL import Image

DOCS = Path(__file__).parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n\n(?:!\[[^\]]*\]\((.*?)\))?", re.DOTALL | re.MULTILINE)


def draw(folder: Path) -> None:
    """Each example starts from the page's opening lines alone, as a reader's would."""
    pyplot.switch_backend("agg")
    (opening, _), *examples = EXAMPLE.findall((DOCS / "gallery.md").read_text(encoding="utf-8"))
    for code, picture in examples:
        exec(opening + code, {})
        pyplot.savefig(png := io.BytesIO(), format="png", dpi=75, bbox_inches="tight")
        pyplot.close("all")
        file = folder / picture
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.open(png).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(file, optimize=True)


if __name__ == "__main__":
    draw(DOCS)
