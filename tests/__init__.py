from worker.jit.cache import use_cache

use_cache()
