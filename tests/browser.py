"""Helpers for the tests of HTML pages. They use the `chromium` on PATH."""

import shutil
from contextlib import contextmanager

import pytest

VIEWPORTS = [(390, "light"), (768, "dark"), (960, "light"), (1280, "dark"), (1280, "light")]
_ARGUMENTS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]

_FIND_VIOLATIONS = """() => {
  const parseColor = (color) => color.match(/[\\d.]+/g).map(Number);
  const getLuminance = (color) => [0.2126, 0.7152, 0.0722].reduce((sum, weight, index) => {
    const value = parseColor(color)[index] / 255;
    return sum + weight * (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  }, 0.05);
  const getBackground = (element) => {
    const color = getComputedStyle(element).backgroundColor;
    return parseColor(color)[3] === 0 ? getBackground(element.parentElement) : color;
  };
  const violations = document.documentElement.scrollWidth > innerWidth ? ["horizontal overflow"] : [];
  for (const element of document.querySelectorAll("body *")) {
    const { width, height, left, right } = element.getBoundingClientRect();
    if (!element.checkVisibility()) continue;
    const isTooSmall = element.matches("button, input") && Math.min(width, height) < 24;
    const isPanel = element.matches("#drawing, aside");
    if (isTooSmall || (isPanel && (width < 300 || left < 0 || right > innerWidth))) {
      violations.push(`size of ${element.outerHTML.slice(0, 80)}`);
    }
    if (![...element.childNodes].some((child) => child.nodeType === 3 && child.data.trim())) continue;
    const ratio = getLuminance(getComputedStyle(element).color) / getLuminance(getBackground(element));
    if (Math.max(ratio, 1 / ratio) < 4.5) violations.push(`contrast of ${element.outerHTML.slice(0, 80)}`);
  }
  return violations;
}"""


@contextmanager
def launch_browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (executable := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=_ARGUMENTS)


@contextmanager
def create_page_loader(browser, directory):
    """Yield a function that opens HTML from a file. Console output, dialogs and requests fail the test."""
    page, events, paths = browser.new_page(has_touch=True), [], []
    page.set_default_timeout(15_000)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda cause: events.append(cause))
    page.on("request", lambda request: request.url.startswith(directory.as_uri()) or events.append(request))

    def load_page(html, width=1280, theme="light", fragment="", ready_selector="figcaption *"):
        paths.append(directory / f"page-{len(paths)}.html")
        paths[-1].write_text(html, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=theme)
        page.goto(f"{paths[-1].as_uri()}#{fragment}")
        page.wait_for_selector(ready_selector, state="attached")
        return page

    yield load_page
    page.close()
    assert events == []


def find_layout_violations(page):
    """Return overflow, panels off screen, controls under 24 px, and text with a contrast under 4.5:1."""
    return page.evaluate(_FIND_VIOLATIONS)


def read_drawing(page):
    """Return the canvas as a data URL, after pending resizes and repaints."""
    return page.evaluate(
        """async () => {
          for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
          return document.getElementById("drawing").toDataURL();
        }"""
    )


def read_texts(page, selector):
    return page.locator(selector).all_text_contents()


def download_file(page, button_name):
    with page.expect_download() as download:
        page.get_by_role("button", name=button_name).click()
    return download.value.path()
