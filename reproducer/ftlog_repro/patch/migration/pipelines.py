"""What pipelines no longer do in transformers 5. A snippet does it in the project's own file."""

import re
from collections.abc import Iterator

from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Update
from ftlog_repro.patch.script import is_call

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


def scores_in_label_order(scene: Scene) -> Iterator[Update]:
    """`top_k=None`, which takes the place of return_all_scores, sorts them."""
    code, needs = scene.code, scene.releases.before("transformers", "5.0")
    for call in scene.calls_of("pipeline") if needs else ():
        given = call.keywords.get("return_all_scores")
        is_wrapped = is_call(code.parent(call.node), "in_label_order")
        if given and given.literal and call.is_direct and not is_wrapped:
            wrapped = updates.replace(code, call.node, f"in_label_order({code.text(call.node)})")
            summary = "The scores still come in the order of the labels (transformers 5.0)."
            edits = updates.defined(code, call.node, "in_label_order") or wrapped
            yield Update(edits, summary, needs=needs, at=updates.place_of(code, call.node))
