from pathlib import Path

import pytest

from glassrl.benchmarks import UsageError, publish

ROOT = Path(__file__).parents[3]
PAGE = """Before.
<!-- results: summary trial algo=PPO,DQN columns=Algorithm,Median -->
stale
<!-- end -->
<!-- results: steps trial -->
<!-- end -->
After.
"""


def test_only_the_marked_parts_are_filled_in(directory):
    (page := directory.parent / "page.md").write_text(PAGE)
    assert not publish(page, directory.parent, check=True)
    assert page.read_text() == PAGE
    publish(page, directory.parent)
    table = "| Algorithm | Median |\n| --- | --- |\n| PPO | 50.0 |\n| DQN | 20.0 |"
    plot = "\n![trial: steps](images/trial_steps.png)\n\n"
    expected = PAGE.replace("stale", f"\n{table}\n").replace("trial -->\n", f"trial -->\n{plot}")
    assert page.read_text() == expected
    assert (directory.parent / "images/trial_steps.png").read_bytes().startswith(b"\x89PNG")
    assert publish(page, directory.parent, check=True)


def test_authors_are_counted_over_seeds(directory):
    (page := directory.parent / "page.md").write_text(
        "<!-- results: authors trial -->\n<!-- end -->"
    )
    publish(page, directory.parent)
    assert "| lstm: 2; Re-evaluation: 1 |" in page.read_text()
    assert "PPO" not in page.read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("summary", "sumary", "line 2: .*did you mean 'summary'"),
        ("Median", "Medain", "did you mean 'Median'"),
        ("steps trial", "steps absent", "line 5: .*has no results.csv"),
        ("stale\n<!-- end -->", "", "has no <!-- end -->"),
    ],
)
def test_an_invalid_marker_leaves_the_page_unchanged(directory, old, new, message):
    (page := directory.parent / "page.md").write_text(text := PAGE.replace(old, new))
    with pytest.raises(UsageError, match=message):
        publish(page, directory.parent)
    assert page.read_text() == text


@pytest.mark.parametrize("page", ["README.md", "docs/results.md", "docs/results-galois.md"])
def test_the_pages_show_the_committed_results(page):
    is_current = publish(ROOT / page, ROOT / "benchmarks/results", check=True)
    assert is_current, f"run `glassrl publish {page}`"
