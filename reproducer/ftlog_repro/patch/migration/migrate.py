"""Makes every step that a project needs, in one pass."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ftlog.diagnosis.releases.installation import all_installed
from ftlog.diagnosis.releases.pins import pins_for
from ftlog.run.settings import Settings
from ftlog_repro.patch.migration import (
    collators,
    defaults,
    differences,
    imports,
    installs,
    keywords,
    members,
    methods,
    other_libraries,
    pipelines,
    sft,
    subclasses,
    tokenizers,
    trainers,
)
from ftlog_repro.patch.migration.calls import blamed_files, releases_taking
from ftlog_repro.patch.migration.code import Code
from ftlog_repro.patch.migration.releases import MIGRATED, Releases, working
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Update
from ftlog_repro.patch.project import Project, kind_of
from ftlog_repro.patch.script import compiles

Rule = Callable[[Scene], Iterator[Update]]
# For what the installed releases refuse. Members come before the keywords that they read, and moves before drops.
_FOR_WHAT_FAILS: Sequence[Rule] = (
    other_libraries.removals,
    members.trainer_members,
    members.class_attributes,
    members.accelerator_members,
    members.image_padding,
    members.device_maps,
    trainers.model_cards,
    trainers.moved_keywords,
    trainers.encoded_pairs,
    pipelines.scores_in_label_order,
    keywords.removed_keywords,
    keywords.quantization_leftovers,
    keywords.removed_values,
    keywords.unset_switches,
    imports.starred_names,
    imports.bleu_of_tokens,
    imports.removed_names,
    imports.unindexed_names,
    methods.removed_methods,
    tokenizers.padding_keywords,
    tokenizers.removed_members,
    tokenizers.vocabulary_files,
    members.generation_settings,
    members.stored_arguments,
    subclasses.idle_fields,
    subclasses.outdated_overrides,
    subclasses.tokenizers_of_callbacks,
    subclasses.unfinished_models,
    pipelines.removed_pipelines,
    sft.adapters_given_twice,
    sft.formatting_of_batches,
    sft.rows_in_a_list,
    sft.adapted_heads,
    collators.dropped_masks,
)
# For what they do otherwise. These know which releases the code was written for.
_FOR_THE_MEANING: Sequence[Rule] = (
    trainers.missing_arguments,
    trainers.preference_lengths,
    subclasses.own_losses,
    sft.idle_formatting,
    sft.formatting_of_batches,
    sft.text_columns,
    collators.labels,
    sft.ready_blocks,
    sft.packing,
    tokenizers.start_and_end_tokens,
    defaults.config_defaults,
    defaults.model_dtypes,
    defaults.chat_template_results,
    defaults.untied_heads,
    imports.norm_layers,
    differences.unkept,
)
_MOST_STEPS = 150


@dataclass(frozen=True)
class Step:
    """An update, with the project that it was made to."""

    update: Update
    project: Project


@dataclass(frozen=True)
class Migration:
    """`needs` hold the releases that run the code as it was, and `stuck` the keywords that nothing replaces."""

    project: Project
    steps: tuple[Step, ...] = ()
    needs: tuple[Mapping[str, int], ...] = ()
    pin: tuple[str, ...] = ()
    stuck: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()

    def edits_any(self, places: Sequence[tuple[str, int]]) -> bool:
        """Whether it changes a statement at one of these places in the project that it was made to."""
        code = Code(self.steps[0].project) if self.steps else None
        return bool(
            code
            and any(code.text(each) not in self.project.texts[code.path(each)] for each in _statements_at(code, places))
        )


def migrate(
    project: Project,
    settings: Settings,
    error: str,
    failing: Sequence[tuple[str, int]] = (),
    earlier: Sequence[Mapping[str, int]] = (),
) -> Migration:
    """`failing` are the places in the error's traceback, and `earlier` the needs that a pass before this one found."""
    releases = Releases(all_installed(settings))
    first = Scene(Code(project), releases, error, settings, blamed_files(project, error))
    steps: list[Step] = []
    columns = partial(members.whole_columns, failing=list(_statements_at(first.code, failing)))
    scene = _applied(first, [lambda scene: columns(scene) if scene is first else iter(()), *_FOR_WHAT_FAILS], steps)
    needs = [*(earlier or _in_use(first)), *(step.update.needs for step in steps)]
    pins = "\n".join([*installs.requirements().values(), *(line[0] for _, line in installs.install_lines(first))])
    is_old = any(not releases.installed[name].among(mask) for need in needs for name, mask in need.items())
    masks = working(releases.installed, needs, pins) if is_old else {}
    scene = replace(scene, releases=replace(releases, possible=masks))
    scene = _applied(scene, _FOR_THE_MEANING, steps)
    stuck = frozenset(keywords.without_successor(scene))
    if scene.code.project == project:
        return Migration(project, stuck=stuck)
    scene = _applied(scene, [installs.own_installs], steps)
    needs += [step.update.needs for step in steps]
    pin = _pin(first, needs, pins) or _pin(first, needs, "")
    notes = (*installs.outdated_requirements(scene), *installs.installs_left(scene))
    return Migration(scene.code.project, tuple(steps), tuple(needs), pin, stuck, notes)


def _pin(scene: Scene, needs: Sequence[Mapping[str, int]], pins: str) -> tuple[str, ...]:
    installed = scene.releases.installed
    masks = working(installed, needs, pins)
    used = {name: mask for name, mask in masks.items() if name == "transformers" or scene.code.mentions(rf"\b{name}\b")}
    is_old = any(not installed[name].among(mask) for name, mask in masks.items())
    return pins_for(scene.settings, used) if is_old else ()


def _applied(scene: Scene, rules: Sequence[Rule], steps: list[Step]) -> Scene:
    for rule in rules:
        scene, made = _exhausted(scene, rule)
        steps += [
            *made,
            *(Step(each, scene.code.project) for each in rule(scene) if not each.edits and not each.summary),
        ]
    return scene


def _exhausted(start: Scene, rule: Rule) -> tuple[Scene, list[Step]]:
    """The project is read anew after each step, so that no two steps' edits overlap."""
    scene, steps = start, list[Step]()
    while len(steps) < _MOST_STEPS:
        project = scene.code.project
        made = ((each, _edited(project, each)) for each in rule(scene) if each.edits)
        update, edited = next((pair for pair in made if pair[1] != project), (None, project))
        if not update:
            return scene, steps
        steps.append(Step(update, project))
        scene = replace(scene, code=Code(edited))
    return start, []  # it does not recognize its own edits in this code, so none can be trusted


def _edited(project: Project, update: Update) -> Project:
    """The project as it is, if the edits would break a file."""
    edited, paths = project, dict.fromkeys(path for path, _ in update.edits)
    for path in paths:
        edited = edited.edited(path, [edit for its, edit in update.edits if its == path])
    return edited if all(compiles(edited.texts[path]) for path in paths if kind_of(path) == "python") else project


def _statements_at(code: Code, places: Sequence[tuple[str, int]]) -> Iterator[ast.AST]:
    for path, offset in places:
        script = code.scripts.get(path)
        for node in script.nodes if script else ():
            is_simple = isinstance(node, ast.stmt) and not hasattr(node, "body")
            line = code.project.texts[path].count("\n", 0, offset) + 1
            if is_simple and node.lineno <= line <= node.end_lineno:
                yield node


def _in_use(scene: Scene) -> Iterator[dict[str, int]]:
    """What the code takes that older releases lack. A pin must have that too."""
    taken = (releases_taking(call, name) for call in scene.calls for name in call.keywords)
    for library, mask in (*imports.names_used(scene.code), *(each[0] for each in taken if each)):
        if library.name in MIGRATED and scene.releases.has(library, mask):
            yield {library.name: mask}
