import os
import shutil

import pytest

from bayesdecide.report import write_report


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        assert not os.environ.get("CI"), "CI must have Chromium on its PATH"
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Write a report and open it, checking that it is whole and asks for nothing else."""
    page, requests, errors = browser.new_page(offline=True, viewport={"width": 1000, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))

    def open_report(comparison, *arguments, **options):
        path = write_report(comparison, tmp_path / "report.html", *arguments, **options)
        requests.clear()
        page.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert errors == []
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield open_report
    page.close()


@pytest.fixture
def two(iris):
    X, y = iris
    return X[50::3], y[50::3]


@pytest.fixture
def table_of():
    """The cells of the table with some words in its caption, by the first line of each row's name."""

    def cells(page, caption):
        rows = page.locator("figure", has_text=caption).locator("tbody tr").all()
        return {
            name.partition("\n")[0]: cells for name, *cells in (row.locator("th, td").all_inner_texts() for row in rows)
        }

    return cells
