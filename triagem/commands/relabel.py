from schemas.settings import RelabelSettings
from triagem.options import with_settings
from worker.stream.repairs import describe_repair, relabel


@with_settings
def command(settings: RelabelSettings) -> None:
    print(describe_repair(relabel(settings)))
