"""One HTML file that needs nothing else. The template escapes every value."""

import io
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from schemas.manifest import ModelManifest
from trainer.evaluation.report_facts import class_facts, confusions, deciding_words, score_error
from trainer.extras import optional
from trainer.selection.final_fit import FinalModel, ScoredRows, ValidatedModel

_PAGES = Environment(
    loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_PAGES.filters["shown"] = lambda value, form: "–" if value is None else format(value, form)


def report_page(manifest: ModelManifest, final: FinalModel) -> str:
    return _PAGES.get_template("report.html.jinja").render(
        manifest=manifest,
        rows=len(final.corpus),
        words=dict(zip(manifest.labels, deciding_words(final), strict=True)),
        curves=final.fitted.curves and _drawn(final.fitted.curves),
        **(_validation_facts(final.held_out) if isinstance(final, ValidatedModel) else {}),
    )


def _validation_facts(held_out: ScoredRows) -> dict[str, object]:
    classes, (matrix, mistakes) = class_facts(held_out), confusions(held_out)
    areas = [facts.roc_auc for facts in classes if facts.roc_auc is not None]
    return {
        "classes": classes,
        "roc_auc": sum(areas) / len(areas) if areas else None,
        "coverage": held_out.predictions.ok.mean(),
        "score_error": score_error(held_out),
        "matrix": matrix,
        "mistakes": mistakes,
    }


def _drawn(curves: Mapping[str, list[float]]) -> str:
    """As SVG in base64."""
    figure = optional("matplotlib.figure", "neural").Figure(figsize=(9, 3), layout="constrained")
    epochs, kept = range(1, len(curves["loss"]) + 1), curves["val_loss"].index(min(curves["val_loss"])) + 1
    for axes, measure in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
        axes.plot(epochs, curves[measure], ".-", label="training")
        axes.plot(epochs, curves[f"val_{measure}"], ".-", label="early-stopping rows")
        axes.axvline(kept, color="grey", linestyle=":", label="weights kept")
        axes.set(xlabel="epoch", title=measure.capitalize())
        axes.locator_params(axis="x", integer=True)
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(picture := io.BytesIO(), format="svg", metadata={"Date": None})
    return b64encode(picture.getvalue()).decode()
