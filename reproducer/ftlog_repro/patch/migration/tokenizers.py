"""Methods, attributes and keywords that tokenizers lost."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ftlog.diagnosis.releases.successors import RENAMED_MEMBERS
from ftlog_repro.patch.edits import Edit
from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.code import Code
from ftlog_repro.patch.migration.given import Written
from ftlog_repro.patch.migration.members import is_a
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Edits, Update
from ftlog_repro.patch.script import name_of

_RENAMED = RENAMED_MEMBERS["PreTrainedTokenizerBase"] | {"max_len": "model_max_length"}
_ENCODES = ("encode_plus", "batch_encode_plus")
_ENDS = ("add_bos_token", "add_eos_token")
_MAKES_TOKENS = ("tokenize", "split", "encode", "convert_tokens_to_ids")


def removed_members(scene: Scene) -> Iterator[Update]:
    code, needs = scene.code, scene.releases.before("transformers", "5.0")
    for node in code.all(ast.Attribute) if needs else ():
        name, outer = node.attr, code.parent(node)
        is_own = any(each.name == name for each in code.all(ast.FunctionDef))
        if name in _ENCODES and not is_own and not code.is_guarded(node) and not _takes_tokens(code, outer):
            edits = updates.replace(code, node, code.operand(node.value))
            if isinstance(outer, ast.Call) and outer.func is node:
                edits += _as_a_list(code, outer) if name == "batch_encode_plus" else []
                for third in outer.args[2 if name == "encode_plus" else 1 :][:1]:
                    edits += updates.replace(code, third, f"add_special_tokens={code.text(third)}")
            yield Update(edits, f"{name} is now a call of the tokenizer itself (transformers 5.0).", needs=needs)
        elif name in _RENAMED and _is_the_tokenizers(code, node):
            edits = updates.rename_attribute(code, node, _RENAMED[name])
            yield Update(edits, f"{name} is now {_RENAMED[name]} (transformers 5.0).", needs=needs)
        elif name in ("as_target_tokenizer", "as_target_processor") and (edits := _as_target(code, node)):
            yield Update(edits, f"The labels are encoded without {name} (transformers 5.0).", needs=needs)


def _is_the_tokenizers(code: Code, node: ast.Attribute) -> bool:
    is_own = node.attr == "max_len" and isinstance(node.ctx, ast.Store)
    stores = (each for each in code.all(ast.Attribute) if isinstance(each.ctx, ast.Store) and each.attr == "max_len")
    is_own |= node.attr == "max_len" and any(code.text(each) == code.text(node) for each in stores)
    return is_a(code, node.value, "tokenizer") and not is_own and not code.is_guarded(node)


def _takes_tokens(code: Code, call: ast.AST) -> bool:
    """`encode_plus` read a list as the tokens of one text, and the tokenizer's own call reads it as a batch."""
    if not (isinstance(call, ast.Call) and call.args and name_of(call.func) == "encode_plus"):
        return False
    values = [] if any(each.arg == "is_split_into_words" for each in call.keywords) else code.values(call.args[0])
    made = (name_of(each.func) for each in values if isinstance(each, ast.Call))
    return any(isinstance(each, ast.List | ast.ListComp) for each in values) or any(
        each in _MAKES_TOKENS for each in made
    )


def _as_a_list(code: Code, call: ast.Call) -> Edits:
    """The method took an array or a column of texts too, and the tokenizer's own call does not."""
    named = [
        Written(code, each.arg, each, each.value) for each in call.keywords if each.arg == "batch_text_or_text_pairs"
    ]
    edits = [edit for each in named for edit in each.renamed("text")]
    for texts in [*call.args[:1], *(each.value for each in named)]:
        kinds = [name_of(each.func) if isinstance(each, ast.Call) else type(each) for each in code.values(texts)]
        if not {ast.List, ast.ListComp, ast.Starred, ast.GeneratorExp, "list", "tolist", "to_list"}.issuperset(kinds):
            edits += updates.replace(code, texts, f"list({code.text(texts)})")
    return edits


def _as_target(code: Code, node: ast.Attribute) -> Edits:
    """The block loses its `with`, and its calls say that their text is the target."""
    block, script, owner = code.statement(node), code.script(node), code.text(node.value)
    if not isinstance(block, ast.With) or len(block.items) > 1:
        return []
    edits: Edits = []
    for call in (each for each in script.within(block) if isinstance(each, ast.Call) and each.func is not node):
        method = code.text(call.func).removeprefix(owner)
        if node.attr == "as_target_processor" and method in ("", ".pad"):
            end = script.span(call.func)[0] + len(owner)
            edits.append((code.path(node), Edit(end, end, ".tokenizer")))
        elif not method and call.args[:1] == call.args[-1:] != []:
            start = script.span(call.args[0])[0]
            edits.append((code.path(node), Edit(start, start, "text_target=")))
        elif not method and (text := next((each for each in call.keywords if each.arg == "text"), None)):
            edits += Written(code, "text", text, text.value).renamed("text_target")
        elif method in ("", ".encode", ".tokenize", *(f".{each}" for each in _ENCODES)) or code.functions(call):
            return []  # it would now encode a source text
    start, (first, _), end = script.span(block)[0], script.span(block.body[0]), script.span(block)[1]
    if block.body[0].lineno == block.lineno:
        return [(code.path(node), Edit(start, first, "")), *edits]
    step = block.body[0].col_offset - block.col_offset
    strings = [script.span(each) for each in script.within(block) if isinstance(each, ast.Constant | ast.JoinedStr)]
    lines = [each.end() for each in re.compile(rf"\n(?=[ \t]{{{step}}})").finditer(script.text, start, end)]
    lines = [at for at in lines if not any(opening < at < closing for opening, closing in strings)]
    header = Edit(start - block.col_offset, lines[0], "")
    return [(code.path(node), each) for each in (header, *(Edit(at, at + step, "") for at in lines))] + edits


def padding_keywords(scene: Scene) -> Iterator[Update]:
    """A tokenizer now passes over pad_to_max_length without a word."""
    code, needs = scene.code, scene.releases.before("transformers", "4.52")
    for call in code.all(ast.Call) if needs else ():
        given = {each.arg: Written(code, each.arg, each, each.value) for each in call.keywords if each.arg}
        if not given.keys() & {"pad_to_max_length", "truncation_strategy"} or code.functions(call):
            continue
        if name_of(call.func) not in ("encode", *_ENCODES) and not is_a(code, call.func, "tokenizer"):
            continue
        if old := given.get("pad_to_max_length"):
            yield replace(_padded(old, given), needs=needs)
        else:
            old = given["truncation_strategy"]
            edits = old.removed() if "truncation" in given else old.renamed("truncation")
            yield Update(edits, "truncation_strategy is now truncation (transformers 4.52).", needs=needs)


def _padded(old: Written, given: Mapping[str, Written]) -> Update:
    padding = given.get("padding")
    if old.literal is False or (padding and padding.literal is not False):
        return Update(old.removed(), "pad_to_max_length is dropped, since it had no effect.")
    if padding:
        return Update(padding.removed(), "padding=False is dropped, since pad_to_max_length overrode it.")
    new = f"padding={old.spell('max_length') if 'max_length' in given else True}"
    new += "" if old.literal is True else f" if {old.code.operand(old.value)} else False"
    # A length with neither of the newer keywords also cut the text.
    cuts = "max_length" in given and not given.keys() & {"truncation", "truncation_strategy"}
    edits = updates.replace(old.code, old.key, new + ", truncation=True" * cuts)
    return Update(edits, "pad_to_max_length is now padding (transformers 4.52).")


def vocabulary_files(scene: Scene) -> Iterator[Update]:
    """Under the old names they are passed over, and every word is then unknown."""
    needs = scene.releases.before("transformers", "5.0")
    for call in scene.calls_of(r"(?:\w*Bert|Electra|GPT2|Roberta|Bart)Tokenizer(?:Fast)?") if needs else ():
        for old in (each for each in call.given if each.name in ("vocab_file", "merges_file")):
            new = old.name.removesuffix("_file")
            yield Update(old.renamed(new), f"{old.name} is now {new} (transformers 5.0).", needs=needs)


def start_and_end_tokens(scene: Scene) -> Iterator[Update]:
    """To set one of the two now switches the other off."""
    code = scene.code
    if not scene.releases.may_have_crossed("transformers", "5.0", months=12):
        return
    found: list[tuple[ast.AST, Edits]] = []
    for call in (each for each in scene.calls_of(r"\w*Tokenizer\w*\.from_pretrained") if each.is_direct):
        given = [each for each in call.node.keywords if each.arg in _ENDS]
        if len(given) == 1:
            path, (start, end) = code.path(call.node), code.script(call.node).span(call.node)
            around = [
                (path, Edit(start, start, "with_other_end_kept(")),
                (path, Edit(end, end, f", {code.text(given[0])})")),
            ]
            found.append((call.node, around + updates.drop(code, given[0])))
    stores = [(each, each.targets[0]) for each in code.all(ast.Assign) if isinstance(each.targets[0], ast.Attribute)]
    for store, target in (pair for pair in stores if pair[1].attr in _ENDS):
        others = (each for _, each in stores if each.attr in _ENDS and each.attr != target.attr)
        if all(code.text(each.value) != code.text(target.value) for each in others) and _is_a_switch(code, store):
            call_text = f"with_other_end_kept({code.text(target.value)}, {target.attr}={code.text(store.value)})"
            found.append((store, updates.replace(code, store, call_text)))
    summary = "The start and the end token are still switched one at a time (transformers 5.0)."
    differs = "A tokenizer that passed over add_bos_token and add_eos_token, as Llama 3's did, now heeds them."
    for node, edits in found:
        yield Update(
            updates.defined(code, node, "with_other_end_kept") or edits,
            summary,
            differs,
            at=updates.place_of(code, node),
        )


def _is_a_switch(code: Code, store: Any) -> bool:
    is_ours = getattr(code.scope(store), "name", "") == "with_other_end_kept"
    return len(store.targets) == 1 and not is_ours and is_a(code, store.targets[0].value, "tokenizer")
