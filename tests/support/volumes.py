from benchmarks.harness import train_quietly
from triagem.demo.tour import TRAINING_FILES


def train_sample(volume, task, **settings):
    """Returns the new version for each language."""
    results, _ = train_quietly(TRAINING_FILES, bundles=volume, task=task, **{"label_field": task, **settings})
    return {result.manifest.language: result.manifest.version for result in results}
