"""The flame graph in a real browser."""

import pytest
from stacks import build_chains, folded

HOSTILE = "</script><img src=x onerror=alert(1)>"


def boxes(page, name):
    every = page.each(
        ".box", "[e.firstChild.textContent, e.children[1].getBoundingClientRect().toJSON()]"
    )
    return [place for title, place in every if f": {name} in " in title]


def test_hover_zoom_search_and_invert(lab, page):
    program = build_chains(lab)
    lab.run("objcopy", f"--redefine-sym=delay={HOSTILE}", program)
    lab.run("operf", "-e", "cpu-clock", "--flamegraph", "graph.svg", program, "split")
    page.open(lab.folder / "graph.svg", ready="#search")

    stacks = folded(lab)
    first = sum(samples for path, samples in stacks.items() if "function_1" in path)
    both = first + sum(samples for path, samples in stacks.items() if "function_2" in path)
    full_width = boxes(page, "main")[0]["width"] * stacks.total() / both
    (box,) = boxes(page, "function_1")
    assert box["width"] / full_width == pytest.approx(first / stacks.total(), abs=0.01)

    page.do("mouse.move", box["x"] + 5, box["y"] + 5)
    share = 100 * first / stacks.total()
    assert page.each("#details") == [f"{first} samples, {share:.2f}%: function_1 in chains"]

    page.do("mouse.click", box["x"] + 5, box["y"] + 5)
    assert boxes(page, "function_1")[0]["width"] == pytest.approx(full_width, rel=0.02)
    assert boxes(page, "function_2") == []
    page.click("#reset")
    assert len(boxes(page, "function_2")) == 1

    page.do("keyboard.type", "/^(function_.|leaf)$")
    assert page.each("#matched") == [f"Matched: {100 * both / stacks.total():.2f}%"]
    assert len(page.each(".match")) == 4

    assert len(boxes(page, "leaf")) == 2
    page.click("#invert")
    leaf = max(boxes(page, "leaf"), key=lambda box: box["width"])
    assert leaf["width"] > 0.6 * full_width
    assert leaf["y"] < min(box["y"] for box in boxes(page, "function_1"))
    assert boxes(page, HOSTILE) and not page.each("img")
