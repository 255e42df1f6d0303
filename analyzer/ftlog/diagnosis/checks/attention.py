"""Which attention kernels a model can take."""

from ftlog.diagnosis.scene import Observation, Scene
from ftlog.run import models


def lacks_sdpa(scene: Scene) -> Observation | None:
    """The model's attention has a step that sdpa cannot compute."""
    return Observation() if scene.settings.get("model.config.model_type") in models.WITHOUT_SDPA else None


def needs_flash_to_fuse(scene: Scene) -> Observation | None:
    """The model caps its scores, which flash-attn can do, and the GPU is not known to be too old for that."""
    settings = scene.settings
    is_capped = settings.get("model.config.model_type") in models.CAPS_SCORES
    return Observation() if is_capped and settings.get("gpu.capability", 8) >= 8 else None


def flash_would_save(scene: Scene) -> Observation | None:
    """The same, for a run in 16 bits that keeps the scores, by choice or by its release's default."""
    settings = scene.settings
    stated = settings.get("model.attention")
    is_eager = stated == "eager" or (stated is None and models.defaults_to_eager(settings, _release(scene)))
    is_mixed = settings.get("training.bf16") or settings.get("training.fp16")
    is_half = is_mixed or settings.get("model.dtype") in ("float16", "bfloat16")
    return needs_flash_to_fuse(scene) if is_eager and is_half else None


def sdpa_is_refused(scene: Scene) -> Observation | None:
    """The run asks for sdpa, and its release of transformers is known to refuse that for this model."""
    settings, release = scene.settings, _release(scene)
    is_asked = settings.get("model.attention") == "sdpa" and settings.is_fact("model.config.model_type")
    is_refused = is_asked and release and models.refuses_sdpa(settings, release)
    return Observation(evidence=scene.cite("model.attention")) if is_refused else None


def _release(scene: Scene) -> object:
    return scene.settings.get("environment.transformers") or scene.settings.get("installed.transformers")
