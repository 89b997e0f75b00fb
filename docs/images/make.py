"""Redraw the manual's pictures: `.venv/bin/python docs/images/make.py`, with Chromium on PATH."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import cutline

HERE = Path(__file__).resolve().parent


def save(image: Image.Image, name: str) -> None:
    image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(HERE / name, optimize=True)


result = cutline.evaluate(
    HERE.parents[1] / "examples" / "predictions.csv",
    truth="visits",
    positive="frequent",
    scores=["health", "finances", "boosted"],
    by="age_group",
)
with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    result.to_html(path := Path(folder, "report.html"))
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"),
        args=["--disable-background-networking", "--disable-lcd-text"],
    )
    page = browser.new_page(viewport={"width": 1000, "height": 600})
    page.goto(path.as_uri())
    page.add_style_tag(
        content="section:not(#verdict, #curves), #curves > details { display: none }"
    )
    save(Image.open(io.BytesIO(page.screenshot(full_page=True))), "report.png")

cutline.plot.f_surface().figure.savefig(picture := io.BytesIO(), dpi=90)
save(Image.open(picture), "f-surface.png")
