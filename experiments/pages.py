"""Writes the manual's two generated pages, and the leaderboard's plot, from the result files.

python experiments/pages.py [FOLDER]
"""

import argparse
from pathlib import Path

import leaderboard_page
import published_page

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[1] / "docs")
    folder = parser.parse_args().folder
    (folder / "published.md").write_text(published_page.text())
    (folder / "leaderboard.md").write_text(leaderboard_page.text())
    leaderboard_page.plot(folder / leaderboard_page.PLOT)
