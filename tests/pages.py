"""Reports, in a real browser with no network."""

from contextlib import contextmanager


@contextmanager
def opened(browser, folder):
    """A report with every figure drawn. It must not complain, or ask for anything."""
    page, faults = browser.new_page(offline=True, viewport={"width": 1400, "height": 1000}), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.goto((folder / "report.html").as_uri())
    page.locator("figure > div:empty, .decision:empty").first.wait_for(state="detached")
    page.locator(".js-plotly-plot svg").first.wait_for()
    yield page
    page.close()
    assert faults == []
