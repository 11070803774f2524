from schemas.settings import ReplaySettings
from triagem.options import with_settings
from worker.stream.repairs import replay


@with_settings
def command(settings: ReplaySettings) -> None:
    print(replay(settings))
