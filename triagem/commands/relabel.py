from schemas.settings import RelabelSettings
from triagem.options import with_settings
from worker.ops.memory import skip_linear_algebra
from worker.stream.repairs import relabel


@with_settings
def command(settings: RelabelSettings) -> None:
    skip_linear_algebra()
    print(relabel(settings))
