from benchmarks.harness import train_quietly
from tests.support.commands import parse_lines
from triagem.demo.tour import TRAINING_FILES

PT_ROWS, EN_ROWS = (
    [{"text": row["text"], "label": row["topic"]} for row in parse_lines(path.read_bytes())] for path in TRAINING_FILES
)
# For tests of anything but the search.
QUICK = {"model": "tfidf-svm", "ngrams": 1}


def train_sample(volume, task, **settings):
    """Returns the new version for each language."""
    results, _ = train_quietly(TRAINING_FILES, bundles=volume, task=task, **QUICK | {"label_field": task, **settings})
    return {result.manifest.language: result.manifest.version for result in results}
