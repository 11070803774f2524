from schemas.settings import ReplaySettings
from triagem.options import with_settings
from worker.stream.repairs import describe_repair, replay


@with_settings
def command(settings: ReplaySettings) -> None:
    print(describe_repair(replay(settings)))
