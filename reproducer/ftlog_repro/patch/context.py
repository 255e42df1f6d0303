"""A project with what is known of its run. Finds where a setting was given, by following its name through the files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

from ftlog.run.settings import Change, Settings
from ftlog.sources.script.text import excess_of
from ftlog_probe.core.events import Encodes
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.patch import configs, python, shell
from ftlog_repro.patch.documents import gaps
from ftlog_repro.patch.edits import Binding, Edit, Found, Link, is_same
from ftlog_repro.patch.project import Project, kind_of
from ftlog_repro.patch.script import Script, script_of

T = TypeVar("T")
LENGTH = "data.max_length"
_LENGTH_NAME = r"\w*(?:len|length|block_?size|chunk_?size|ctx|context\w*|cutoff|max_tokens|window\w*)"
LOADER_KEYWORDS = {"model.dtype": "torch_dtype", "model.attention": "attn_implementation"}
# What the common tools call a setting, where their own code is not among the project's.
_OTHER_NAMES = {"model.dtype": "dtype", "lora.r": "lora_rank", "lora.target_modules": "lora_target"}
_MOST_BINDINGS, _MOST_TRACED = 3, 4


def keyword_of(key: str) -> str:
    return LOADER_KEYWORDS.get(key, key.rpartition(".")[2])


def plain_name(name: str) -> str:
    return name.rpartition(".")[2].strip("-+_").replace("-", "_").lower()


def bindings_in(path: str, text: str) -> Found:
    """Those of a config or a shell script."""
    if (kind := kind_of(path)) in ("yaml", "json"):
        return gaps.followed(text, configs.find_in_yaml(text, kind == "json"))
    find = {"toml": configs.find_in_toml, "ini": configs.find_in_ini}.get(kind, shell.find)
    return gaps.followed(text, find(text))


def _in_its_text(project: Project, seen: Encodes) -> Encodes:
    """With the name and the lines that the project has for a cell."""
    if not seen.place or not (at := project.offset(seen.place["path"], seen.place["line"])):
        return seen
    line = project.texts[at[0]].count("\n", 0, at[1]) + 1
    end = seen.end and [seen.end[0] + line - seen.place["line"], *seen.end[1:]]
    return replace(seen, place={**seen.place, "path": at[0], "line": line}, end=end)


@dataclass(frozen=True)
class Context:
    """`traced` are the files for the script reader. `encodings` are the calls of the tokenizer that the probe saw."""

    project: Project
    settings: Settings
    traced: Sequence[str] = ()
    encodings: Sequence[Encodes] = ()

    @classmethod
    def of_run(cls, project: Project, run: Rehearsal) -> "Context":
        places = {(run.settings[key].origin.source, run.settings[key].origin.line) for key in run.settings}
        places |= {(item.source, item.line) for finding in run.findings for item in finding.evidence}
        cited = {source for source, _ in places}
        cited |= {at[0] for source, line in places if source and line and (at := project.offset(source, line))}
        paths = (path for path in project.texts if path in cited and kind_of(path) == "python")
        traced = [path for path in paths if not excess_of(project.texts[path])][:_MOST_TRACED]
        return cls(project, run.settings, traced, [_in_its_text(project, each) for each in run.journal.of(Encodes)])

    def after(self, project: Project) -> "Context":
        """A setting that the reader finds changed by the edit is no longer known."""
        paths = (path for path in self.traced if project.texts[path] != self.project.texts[path])
        pairs = ((self.scripts[path].settings, script_of(project.texts[path]).settings) for path in paths)
        changed = tuple(key for old, new in pairs for key in old if old.get(key) != new.get(key))
        return replace(self, project=project, settings=self.settings.changed(Change(remove=changed)))

    def edited(self, edits: Sequence[tuple[str, Edit]]) -> Project:
        project = self.project
        for path in dict(edits):
            project = project.edited(path, [edit for each, edit in edits if each == path])
        return project

    @property
    def is_lone_script(self) -> bool:
        return list(self.project.texts) == list(self.traced)

    def in_order(self, by_reader: Iterable[T], by_name: Iterable[T]) -> Iterator[T]:
        """The reader sees all of a lone script. In a larger project it misses what the other files do."""
        return chain(by_reader, by_name) if self.is_lone_script else chain(by_name, by_reader)

    @cached_property
    def scripts(self) -> dict[str, Script]:
        return {path: script_of(text) for path, text in self.project.texts.items() if kind_of(path) == "python"}

    @cached_property
    def _found(self) -> list[tuple[str, Binding | Link]]:
        functions = dict(pair for script in self.scripts.values() for pair in python.functions_of(script))

        return [
            (path, each)
            for path, text in self.project.texts.items()
            for each in (
                gaps.followed(text, python.find(self.scripts[path], functions))
                if path in self.scripts
                else bindings_in(path, text)
            )
        ]

    def names_behind(self, pattern: str) -> set[str]:
        """The names that fit, and all from which they take their value."""
        links = [(plain_name(each.name), plain_name(each.source)) for _, each in self._found if isinstance(each, Link)]
        names = {name for _, each in self._found if re.fullmatch(pattern, name := plain_name(each.name))}
        while more := {source for name, source in links if name in names} - names:
            names |= more
        return names

    def bindings(self, names: set[str]) -> list[tuple[str, Binding]]:
        named = ((path, each) for path, each in self._found if plain_name(each.name) in names)
        return [(path, each) for path, each in named if isinstance(each, Binding)]

    def named(self, key: str) -> list[tuple[str, Binding]]:
        return self.bindings({keyword_of(key), f"{key.partition('.')[0]}_{keyword_of(key)}"})

    def _giving(self, key: str) -> list[tuple[str, Binding]]:
        """The bindings that lead to this setting by their name, and hold the value that the run had."""
        olds = [self.settings.get(key)] if key in self.settings else []
        if key.endswith("max_length"):
            names = self.names_behind(_LENGTH_NAME)
            if not olds and (longest := self.settings.number("data.longest_row")):
                olds = [longest, longest - 1, longest + 1]  # a block may hold one token more, for its last label
        elif olds:
            names = self.names_behind(rf"(?:\w+_)?{re.escape(keyword_of(key))}|{_OTHER_NAMES.get(key, '$^')}")
        else:
            return self.named(key)
        return [(path, each) for old in olds for path, each in self.bindings(names) if is_same(each.value, old)]

    def replaced(self, key: str, value: Any) -> Iterator[Project]:
        """Each binding alone, then all of one file at once: the training and the test rows may each have their own."""
        edits = list(dict.fromkeys((path, each.set(value)) for path, each in self._giving(key) if each.value != value))
        for path, edit in edits[:_MOST_BINDINGS]:
            yield self.project.edited(path, [edit])
        if edits[1:]:
            together = [edit for path, edit in edits if path == edits[0][0]]
            yield self.project.edited(edits[0][0], together[:_MOST_BINDINGS])

    def added(self, key: str, value: Any) -> Iterator[Project]:
        """Beside another setting of its section, with that one's prefix. A config is a better home than a flag."""
        section, beside = key.rpartition(".")[0], {}
        for name, seen in self.settings.section(section).items():
            for path, each in self.named(f"{section}.{name}"):
                if each.add and is_same(each.value, seen):
                    beside[path] = each.add(plain_name(each.name).removesuffix(name) + keyword_of(key), value)
        for path in sorted(beside, key=lambda path: kind_of(path) == "shell"):
            yield self.project.edited(path, [beside[path]])
