from schemas.settings import ReplaySettings
from triagem.options import with_settings
from worker.ops.memory import skip_linear_algebra
from worker.stream.repairs import replay


@with_settings
def command(settings: ReplaySettings) -> None:
    skip_linear_algebra()
    print(replay(settings))
