"""The help and the manual pages agree."""

import re

import pytest
from support import SOURCE

PAGES = sorted(page for page in SOURCE.glob("man/*.1") if page.stem != "opcontrol")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_option_in_the_help_is_in_the_manual(lab, page):
    options = set(re.findall(r"^ +(?:-., )?(--[\w-]+)", lab.run(page.stem, "--help").stdout, re.M))
    text = page.read_text()
    if "described in\n.BR opreport (1)" in text:
        text += (SOURCE / "man/opreport.1").read_text()
    documented = set(re.findall(r"--[\w-]+", text.replace("\\-", "-")))
    assert len(options) > 3 and options <= documented
