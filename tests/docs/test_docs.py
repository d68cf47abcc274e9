import re

from markdown.extensions.toc import slugify, unique

from benchmarks import chart, report
from benchmarks.harness import Row
from tests.support.environment import ROOT

MANUAL = sorted((ROOT / "docs").rglob("*.md"))


def headings(page):
    return re.findall(r"(?m)^#+ (.+)", re.sub(r"(?s)```.*?```", "", page.read_text()))


def anchors(page):
    """As a git host makes them."""
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings(page)]


def test_every_link_that_mkdocs_does_not_check_leads_somewhere():
    outside = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "SECURITY.md"]
    links = [(page, link) for page in outside for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())]
    links += [(page, link) for page in MANUAL for link in re.findall(r'<img src="([^"]+)"', page.read_text())]
    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append((page.name, link))

    assert links and broken == []


def test_every_heading_has_the_same_anchor_in_mkdocs_and_on_a_git_host():
    for page in MANUAL:
        taken = set()
        assert [unique(slugify(heading, "-"), taken) for heading in headings(page)] == anchors(page), page


def test_every_test_that_a_guarantee_names_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/concepts/guarantees.md").read_text()))
    defined = {name for file in ROOT.glob("tests/**/test_*.py") for name in re.findall(r"def (\w+)", file.read_text())}

    assert named and named - defined == set()


def bars(picture):
    """Where each begins and ends, in doublings from level."""
    found = re.findall(r'<rect x="(\d+)" y="\d+" width="(\d+)"', picture)
    edges = [(int(x), int(x) + int(width)) for x, width in found]
    return [tuple((x - chart.LEVEL_X) / chart.PIXELS_A_DOUBLING for x in edge) for edge in edges]


def test_the_chart_shows_every_compared_rate_of_the_page():
    page, picture = chart.PAGE.read_text(), chart.PICTURE.read_text()
    rows = [line.split("|") for line in page.splitlines() if line.count("|") == 5]
    ratios = [row[4].split()[0] for row in rows if "/s" in row[2] and row[3].strip()]

    assert picture == chart.draw(page)
    assert len(bars(picture)) == len(ratios) > 0
    assert re.findall(r">([\d.,]+)×<", picture)[len(chart.GRID) :] == ratios


def test_the_benchmark_prints_a_table_with_no_targets_that_the_chart_can_draw():
    missed = Row("faster", "items/s", [3000, 4000, 5000], "a peer", [1000] * 3, at_least=30)
    slower = Row("slower", "items/s", [50], "a bare insert", [100])
    table = report.table([missed, slower, Row("a time", "ms", [8], "idle", [4]), Row("alone", "items/s", [1, 2, 3])])

    assert table.splitlines()[2:] == [
        "| faster | 4,000 items/s | a peer: 1,000 | 4 (3–5) |",
        "| slower | 50 items/s | a bare insert: 100 | 0.5 |",
        "| a time | 8 ms | idle: 4 | 2 |",
        "| alone | 2 items/s (1–3) | | |",
    ]
    assert bars(chart.draw(table)) == [(0, 2), (-1, 0)]
    assert report.with_target(missed).endswith("target ≥ 30: MISSED")


def test_every_file_that_the_tour_and_the_architecture_name_exists():
    text = (ROOT / "docs/internals/tour.md").read_text() + (ROOT / "docs/architecture.md").read_text()
    named = set(re.findall(r"`(\w+/[\w/]+\.py)`", text))

    assert named and {name for name in named if not (ROOT / name).exists()} == set()
