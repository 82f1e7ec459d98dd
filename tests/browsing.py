"""Open a page in a real browser."""

import io
from contextlib import contextmanager

import numpy as np
from PIL import Image


@contextmanager
def opened(browser, path, width=1200):
    """Fails if the page reports an error, opens a dialog or asks for anything but itself."""
    page, events = browser.new_page(viewport={"width": width, "height": 900}), []
    for name in ("console", "pageerror", "dialog"):
        page.on(name, lambda event: events.append(str(event)))
    page.on("request", lambda request: events.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]


def pixels(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("L"), float)


def changed(element, before):
    """How many pixels differ by more than a repaint's smoothing of edges."""
    return (np.abs(pixels(element) - before) > 60).sum()
