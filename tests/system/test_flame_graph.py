"""The flame graph in a real browser."""

import os
import shutil

import pytest
from stacks import build_chains, folded
from support import need


@pytest.fixture
def page(lab):
    need("chromium", "chromedriver")
    webdriver = pytest.importorskip("selenium.webdriver", reason="needs python3-selenium")
    from selenium.webdriver.chrome.service import Service

    program = build_chains(lab)
    lab.run("objcopy", "--redefine-sym=delay=</script><img src=x onerror=alert(1)>", program)
    lab.run("operf", "-e", "cpu-clock", "--flamegraph", "graph.svg", program, "split")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = """headless disable-gpu no-first-run window-size=1200,900
        disable-background-networking disable-component-update"""
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    browser.get((lab.folder / "graph.svg").as_uri())
    yield browser
    browser.quit()


def boxes(page, name):
    script = """return [...document.querySelectorAll('.box')].filter(
        box => box.firstChild.textContent.includes(`: ${arguments[0]} in `))
        .map(box => box.children[1])"""
    return page.execute_script(script, name)


def part(page, id):
    return page.find_element("css selector", f"#{id}")


def test_hover_zoom_search_and_invert(lab, page):
    from selenium.webdriver import ActionChains

    stacks = folded(lab)
    first = sum(samples for path, samples in stacks.items() if "function_1" in path)
    both = first + sum(samples for path, samples in stacks.items() if "function_2" in path)
    full_width = boxes(page, "main")[0].rect["width"] * stacks.total() / both
    (box,) = boxes(page, "function_1")
    assert box.rect["width"] / full_width == pytest.approx(first / stacks.total(), abs=0.01)

    ActionChains(page).move_to_element(box).perform()
    assert (
        part(page, "details").text
        == f"{first} samples, {100 * first / stacks.total():.2f}%: function_1 in chains"
    )

    ActionChains(page).click(box).perform()
    assert boxes(page, "function_1")[0].rect["width"] == pytest.approx(full_width, rel=0.02)
    assert boxes(page, "function_2") == []
    part(page, "reset").click()
    assert len(boxes(page, "function_2")) == 1

    ActionChains(page).send_keys("/").send_keys("function_|leaf").perform()
    assert part(page, "matched").text == f"Matched: {100 * both / stacks.total():.2f}%"
    assert len(page.find_elements("css selector", ".match")) == 4

    assert len(boxes(page, "leaf")) == 2
    part(page, "invert").click()
    leaf = max(boxes(page, "leaf"), key=lambda box: box.rect["width"])
    assert leaf.rect["width"] > 0.8 * full_width and leaf.rect["y"] < min(
        box.rect["y"] for box in boxes(page, "function_1")
    )

    assert boxes(page, "</script><img src=x onerror=alert(1)>") and not page.find_elements(
        "css selector", "img"
    )
    assert [entry for entry in page.get_log("browser") if entry["level"] == "SEVERE"] == []
