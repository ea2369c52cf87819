"""Reports, in a real browser with no network."""

from contextlib import contextmanager


def new_page(browser, **options):
    return browser.new_page(**{"viewport": {"width": 1400, "height": 1000}} | options)


@contextmanager
def opened(browser, folder, fragment="", **options):
    """A report with every figure drawn. It must not complain, or ask for anything."""
    page = new_page(browser, **{"offline": True} | options)
    faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request.url)
    )
    for event in ("pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.goto((folder / "report.html").as_uri() + fragment)
    page.locator("figure:not(.map-figure) > div:empty, .decision:empty").first.wait_for(state="detached")
    page.locator(".js-plotly-plot svg").first.wait_for()
    yield page
    page.close()
    assert faults == []


def on_screen(page, x, y, view="map.view"):
    """Where a position in cells is drawn."""
    box = f"{view}.getContainer().getBoundingClientRect()"
    at = page.evaluate(f"{view}.latLngToContainerPoint([{y}, {x}]).add([{box}.left, {box}.top])")
    return at["x"], at["y"]
