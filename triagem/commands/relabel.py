from schemas.settings import RelabelSettings
from triagem.options import with_settings
from worker.stream.repairs import relabel


@with_settings
def command(settings: RelabelSettings) -> None:
    print(relabel(settings))
