"""The site that `make book` wrote, and the server that `make lab` starts."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup

from tests.helpers import NOTEBOOKS, ROOT

SITE = ROOT / "_book"
# Elements that reach beyond the page, or that must be scrolled to be read. A wide table may scroll.
CUT_OFF = """() => [...document.querySelectorAll('main pre, main .sourceCode, main math[display=block], main img')]
    .filter(box => box.scrollWidth > box.clientWidth + 2 || box.getBoundingClientRect().right > innerWidth)
    .map(box => box.textContent.slice(0, 60) || box.src.slice(-60))"""


@pytest.fixture(scope="module")
def pages():
    if not SITE.is_dir():
        assert not os.environ.get("CI"), "CI must build the book"
        pytest.skip("run make book first")
    return {path: BeautifulSoup(path.read_text(), "html.parser") for path in SITE.rglob("*.html")}


def test_without_quarto_it_says_how_to_get_it():
    done = subprocess.run([sys.executable, ROOT / "book/build.py"], env={"PATH": ""}, capture_output=True, text=True)
    assert done.returncode == 1 and "quarto.org" in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.slow
def test_every_lesson_is_there_and_every_link_leads_somewhere(pages):
    lessons = {path.relative_to(ROOT) for path in NOTEBOOKS if path.parent.name != "stages"}
    assert {SITE / path.with_suffix(".html") for path in lessons} < pages.keys()
    anchors = {path: {element["id"] for element in page(id=True)} for path, page in pages.items()}
    broken = []
    for path, page in pages.items():
        for element in page.select("[href], [src]"):
            link = urlsplit(element.get("href") or element.get("src") or "")
            if link.scheme:
                continue
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            is_there = target.exists() and target.suffix not in (".ipynb", ".md")
            if not (is_there and unquote(link.fragment) in {"", *anchors.get(target, ())}):
                broken.append((path.relative_to(SITE).as_posix(), link.geturl()))
    assert broken == []
    assert [path.name for path, page in pages.items() if page.select("main span.math")] == [], "formulas left as TeX"


@pytest.mark.slow
def test_the_site_in_a_browser(pages, browser):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=SITE))
    Thread(target=server.serve_forever, daemon=True).start()
    address, size = f"http://127.0.0.1:{server.server_port}", {"width": 1280, "height": 800}
    page, elsewhere = browser.new_page(viewport=size), []
    page.route(
        lambda url: not url.startswith(address), lambda route: elsewhere.append(route.request.url) or route.abort()
    )
    page.goto(address)
    page.fill(".aa-Input", "bilinear")
    page.click("text=Bilinear terms and gated fusion >> visible=true")
    page.wait_for_url("**/04_fusion.html*")
    server.shutdown()
    assert elsewhere == []

    page, cut = browser.new_page(viewport=size, java_script_enabled=False), {}
    for path in pages.keys() - {SITE / "index.html"}:  # that one only leads on to the README
        page.goto(path.as_uri())
        cut[path.name] = page.evaluate(CUT_OFF)
    assert {name: elements for name, elements in cut.items() if elements} == {}


@pytest.mark.slow
def test_make_lab_serves_the_tour_and_leaves_a_lesson_as_it_was(tmp_path, browser):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--no-browser --allow-root --ip=127.0.0.1 --port={port} --IdentityProvider.token=secret"
    jupyter_folders = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    lab = subprocess.Popen(
        ["make", "lab", f"LAB_OPTIONS={options}"], cwd=ROOT, env=os.environ | jupyter_folders, start_new_session=True
    )
    lesson = ROOT / "work" / "opened.ipynb"
    lesson.parent.mkdir(exist_ok=True)
    shutil.copy(ROOT / "nbs/2_evaluation/01_metrics.ipynb", lesson)
    before = lesson.read_bytes()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(path):
        return opener.open(f"http://127.0.0.1:{port}/{path}?token=secret").read().decode()

    try:
        deadline = time.monotonic() + 180
        while not (starts := list(tmp_path.glob("RUNTIME/jpserver-file-to-run-*.html"))):
            assert lab.poll() is None and time.monotonic() < deadline
            time.sleep(0.5)
        assert "JupyterLab" in get("lab/tree/nbs/index.ipynb") and "nbs/index.ipynb" in starts[0].read_text()
        assert json.loads(get("api/contents/nbs/index.ipynb"))["content"]["cells"][0]["source"].startswith(
            "# A tour of naf"
        )
        assert "python3" in json.loads(get("api/kernelspecs"))["kernelspecs"]

        # The kernel writes its version into the open notebook, and Lab's autosave would then store that.
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}/lab/tree/work/opened.ipynb?token=secret")
        page.wait_for_selector("text=| Idle", timeout=120_000)
        page.wait_for_selector(".jp-mod-dirty")
        with page.expect_response(lambda response: response.request.method == "PUT" and "contents" in response.url):
            page.keyboard.press("Control+s")
        assert lesson.read_bytes() == before
    finally:
        lesson.unlink()
        os.killpg(lab.pid, signal.SIGTERM)
        lab.wait()
