"""Pipelines that transformers 5 no longer has. A snippet does their task in the project's own file."""

import re
from collections.abc import Iterator

from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Update

_SNIPPETS = {
    r"text2text-generation|summarization|translation\w*": ("text_to_text_pipeline", "5.0"),
    "question-answering": ("question_answering_pipeline", "5.3"),
}


def removed_pipelines(scene: Scene) -> Iterator[Update]:
    code = scene.code
    for call in scene.calls_of("pipeline"):
        given = call.argument(0, "task")
        task = str(code.literal(given)) if given else ""
        for pattern, (name, version) in _SNIPPETS.items():
            if (
                re.fullmatch(pattern, task)
                and call.argument(1, "model")
                and (needs := scene.releases.before("transformers", version))
            ):
                edits = updates.defined(code, call.node, name) or updates.replace(code, call.node.func, name)
                summary = f"The {task} pipeline is now defined here, since transformers {version} removed it."
                differs = "It takes the usual arguments, and not all that the library's did."
                yield Update(edits, summary, differs, needs, updates.place_of(code, call.node))
