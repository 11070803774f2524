"""Finds a file's text, title, id and label among its columns, by option or by their usual names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from schemas.errors import TriagemError
from schemas.settings import FieldSettings
from schemas.training import LabelledSettings, LearningSettings, TrainingSettings

# Within a role, a name of an earlier group wins. Two of the same group are ambiguous.
_USUAL_NAMES = {
    "text": [
        "text texto",
        "body corpo content conteudo message mensagem review reviewtext avaliacao comment comentario sentence frase "
        "post postagem tweet article artigo noticia materia document documento question pergunta fulltext",
        "description descricao summary resumo",
    ],
    "title": ["title titulo", "headline manchete reviewtitle", "subject"],
    "id": ["id", "codigo identificador uuid docid documentid"],
    "label": [
        "label labels rotulo rotulos",
        "class classe category categoria categories categorias topic topico tema sentiment sentimento polarity "
        "polaridade target etiqueta classificacao editoria",
        "assunto tag tags",
    ],
}


def spelling_key(name: str) -> str:
    """Equal for spellings that differ only in case, accents, spacing and a full stop."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    return " ".join("".join(c for c in letters if unicodedata.category(c) not in ("Mn", "Cf")).split()).rstrip(".")


def _column_key(name: str) -> str:
    return re.sub(r"[\s_*:-]", "", spelling_key(name))


@dataclass(frozen=True)
class _Role:
    name: str
    field: str
    groups: list[list[str]]

    def column(self, columns: Sequence[str]) -> str | None:
        if "." in self.field and self.field.partition(".")[0] in columns and self.field not in columns:
            return None  # The path leads into that column.
        for group in self.groups:
            found = [column for column in columns if _column_key(column) in group]
            if found.count(self.field) == 1:
                return self.field
            if len(found) > 1:
                choices = " and ".join(map(repr, found))
                raise TriagemError(f"{choices} could each be the {self.name}: name one with --{self.name}-field")
            if found:
                return found[0]
        return None


class Columns:
    def __init__(self, settings: FieldSettings) -> None:
        def role(name: str, field: str, preferred: Iterable[str] = ()) -> _Role:
            stated = f"{name}_field" in settings.model_fields_set
            # With unlabelled documents the options describe those, and a spreadsheet of labels has columns of its own.
            if stated and name == "text" and isinstance(settings, TrainingSettings) and settings.has_unlabelled:
                preferred = [_column_key(field)]
            elif stated or name not in _USUAL_NAMES:
                return _Role(name, field, [[_column_key(field)]])
            return _Role(name, field, [group.split() for group in [*preferred, *_USUAL_NAMES[name]]])

        self._texts = [*(role("text", field) for field in settings.text_field), role("title", settings.title_field)]
        self._roles = [*self._texts, role("id", settings.id_field)]
        if settings.language_field:
            self._roles.append(role("language", settings.language_field))
        if isinstance(settings, LabelledSettings):
            self._roles.append(role("label", settings.label_field, [_column_key(settings.task)]))
        if isinstance(settings, LearningSettings):
            self._roles += [role("split", field) for field in (settings.group_by, settings.split_by_time) if field]
        # A column that an option has claimed is not up for another role.
        self._claimed = {role.groups[0][0] for role in self._roles if len(role.groups) == 1}

    def likeness(self, cells: Sequence[str]) -> int:
        """How many roles a row would fill as the header. Zero without a text or a title."""
        keys = {_column_key(cell) for cell in cells if len(cell) < 100}
        filled = [role for role in self._roles if any(keys.intersection(group) for group in role.groups)]
        return len(filled) if any(role in self._texts for role in filled) else 0

    def renames(self, columns: Sequence[str]) -> dict[str, str]:
        """From each column that fills a role to the field where readers look for it."""
        unclaimed = [column for column in columns if _column_key(column) not in self._claimed]
        found = {role.column(columns if len(role.groups) == 1 else unclaimed): role.field for role in self._roles}
        return {column: field for column, field in found.items() if column is not None}
