"""What the tests of the page share."""

VIEWS = ["summary", "flames", "bottom-up", "top-down", "callers", "source", "timeline"]


def write_page(lab, *options, name="profile.html"):
    lab.run("opreport", "-o", name, *options)
    return lab.folder / name


def figures(page, rows):
    """Each row's first name, and the weights in its cells."""
    name = "(e.querySelector('a, .name') || e.firstChild).textContent"
    weights = "[...e.querySelectorAll('[data-weight]')].map((cell) => Number(cell.dataset.weight))"
    return dict(reversed(page.each(rows, f"[{name}, {weights}]")))


def card(page, title):
    return figures(page, f'[aria-label="{title}"] tbody tr')


def linked_costs(page):
    """The chosen source line's own cost, that of what it inlines, and that of what it calls."""
    return page.each("#source .linked .cost", "Number(e.dataset.weight)")


def weight(report, key="weight", **wanted):
    return sum(row[key] for row in report.where(**wanted))


def tile(page, title):
    return page.each(f'.tile[aria-label="{title}"]', "Number(e.dataset.weight)")[0]


def follow(page, selector, text=""):
    """A link changes the fragment at once, and the view a moment later."""
    page.do("evaluate", "document.querySelector('#view > *').classList.add('stale')")
    page.click(selector, text)
    page.wait_for("!document.querySelector('.stale')")
