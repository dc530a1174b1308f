"""Take the README's picture from the demo's replay. It needs Playwright, and chromium on PATH.

python scripts/demo_picture.py
"""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from hero_v2x.cli.demo import demo
from hero_v2x.files import atomic_write

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "replay.png"
# A frame of the first scene, and a car in it that the ego barely sees.
_ADDRESS, _CLICK = "#at=15&x=18&y=8&span=62", (680, 346)


def main() -> None:
    """A palette makes the file a third of the size."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        demo(output=Path(folder))
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(
            viewport={"width": 1280, "height": 760}, device_scale_factor=1.5, color_scheme="dark"
        )
        page.goto(Path(folder, "replay.html").as_uri() + _ADDRESS)
        page.wait_for_selector("figure > canvas")
        page.mouse.click(*_CLICK)
        page.wait_for_selector("article")
        screenshot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    with atomic_write(PICTURE) as temporary:
        screenshot.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE).save(
            temporary, optimize=True
        )


if __name__ == "__main__":
    main()
