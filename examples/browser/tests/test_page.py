"""The page as a user meets it: built and served by its one command, in headless Chromium with its software adapter."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from matplotlib.cbook import get_sample_data
from PIL import Image
from playwright.sync_api import expect, sync_playwright

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
FLAGS = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", "--disable-gpu-watchdog"]
PATIENCE_MS = 600_000
CHECKS = re.findall(r"pub async fn (\w+)", (HERE / "checks.rs").read_text())
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def weights():
    return hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")


@pytest.fixture(scope="module")
def address(weights):
    options = ["--port", "0", "--weights", weights, "--labels", hf_hub_download("microsoft/resnet-50", "config.json")]
    command = ["cargo", "run", "--locked", "-p", "browser", "--features", "checks", "--", *options]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            line = server.stdout.readline()
            assert line.startswith("Open http://127.0.0.1:")
            yield line.split()[1]
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def chromium():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def page(chromium):
    with chromium.new_page() as page:
        page.on("console", lambda message: print(message.text))
        yield page


def choose(page, path):
    """Returns when the page is done with the file."""
    expect(page.locator("input:enabled, #error:visible").first).to_be_attached()
    assert page.locator("input").is_enabled(), page.inner_text("#error")
    page.set_input_files("input", path)
    expect(page.locator("input")).to_be_enabled()


def pixels(page, canvas):
    read = "canvas => Array.from(canvas.getContext('2d').getImageData(0, 0, 224, 224).data)"
    return np.array(page.eval_on_selector(canvas, read)).reshape(224, 224, 4)


def sobel(picture):
    brightness = np.pad(picture[..., :3] @ [1, 2, 1], 1)
    windows = np.lib.stride_tricks.sliding_window_view(brightness, (3, 3))
    taps = np.outer([1, 2, 1], [-1, 0, 1])
    return np.minimum(sum(abs((windows * each).sum((2, 3))) for each in [taps, taps.T]) // 8, 255)


def test_the_edges_are_right_and_the_top_five_are_the_native_examples(page, address, weights, tmp_path):
    # Decoders of PNG agree to the bit, and those of JPEG do not.
    picture = tmp_path / "picture.png"
    Image.open(get_sample_data("grace_hopper.jpg")).save(picture)
    page.goto(address)
    choose(page, picture)
    assert page.text_content("#error") == ""
    assert page.locator("#steps [data-state=done]").count() == 6

    edges = pixels(page, "#edges")[..., 0]
    assert np.array_equal(edges, sobel(pixels(page, "#crop"))) and len(np.unique(edges)) > 200

    command = ["cargo", "run", "--example", "resnet", weights, picture]
    printed = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    classes, percentages = zip(*(line.split() for line in printed.splitlines()), strict=True)
    rows = page.locator("#classes li").all()
    assert tuple(row.get_attribute("data-class") for row in rows) == classes
    shown = [100 * row.locator("progress").evaluate("bar => bar.value") for row in rows]
    # The example prints one decimal.
    assert shown == pytest.approx([float(text.rstrip("%")) for text in percentages], abs=0.06)


def test_a_bad_file_is_named_and_another_can_be_chosen(page, address, tmp_path):
    (tmp_path / "notes.png").write_text("no picture")
    Image.new("RGB", (1, 5000)).save(tmp_path / "thread.png")
    page.goto(address)
    for name, complaint in [("notes.png", "notes.png is no picture"), ("thread.png", "1 by 5000 pixels is too narrow")]:
        choose(page, tmp_path / name)
        assert complaint in page.inner_text("#error")


def test_damaged_weights_are_reported(page, address):
    page.route("**/weights.safetensors", lambda route: route.fulfill(body="no weights"))
    page.goto(address)
    assert "no safetensors file" in page.locator("#error:visible").inner_text(timeout=PATIENCE_MS)


def test_a_browser_with_no_webgpu_is_told_so(page, address):
    page.add_init_script("delete Navigator.prototype.gpu")
    page.goto(address)
    assert "no GPU through WebGPU" in page.locator("#error:visible").inner_text(timeout=PATIENCE_MS)


@pytest.mark.parametrize("check", CHECKS)
def test_the_runtime(page, address, check):
    page.route("**/page.js", lambda route: route.fulfill(content_type="text/javascript", body=""))
    page.goto(address)
    # A panic in a future is an error of the page, and its promise never settles.
    run = """async check => {
        const module = await import("./module.js");
        await module.default();
        const panic = new Promise((_, reject) => (onerror = onunhandledrejection = reject));
        await Promise.race([module[check](), panic]);
    }"""
    page.evaluate(run, check)
