"""What a statement of a training script is for, as far as its form shows."""

import ast
import re

from ftlog_repro.proof.trial.code import Code, Function, called, calls_in

_WORK = {
    "train": r"(?!.*(?:model|net|module|self)\.train$)(?:.*\.)?(?:train|backward|train_(?:one_)?epoch)|.*trainer\.fit"
    r"|.*opt\w*\.step|scaler\.step",
    "evaluate": r"(?:.*\.)?(?:(?:run_|do_)?(?:evaluate|evaluation|validate|validation)(?:_model|_loop|_epoch)?"
    r"|(?:run|do)_eval|eval_(?:model|loop|epoch)|predict|compute_metrics)|.*trainer\.test|.*metric\w*\.compute",
    "save": r"(?:.*\.)?save(?:_(?:model|pretrained\w*|checkpoint|state|file|adapter))?",
}
_ONLY_TELLS = re.compile(
    r"(?i)(?:.*\.)?(?:p?print\w*|warn|empty_cache|collect|zero_grad|sleep)|.*log(?:ger|ging)?\.\w+|(?:tqdm|sys\.std\w+)\.write"
)
_EXITS = ("sys.exit", "exit", "quit", "os._exit", "SystemExit")
_OF_CONSTANTS = re.compile(r"float|int|dict|list|(?:torch|np|numpy)\.(?:tensor|array|zeros\w*|ones\w*|float\d+)")
_MEASURES = re.compile(r"(?i)metric|accuracy|loss|reward|score|^eval|f1|bleu|rouge|perplexity")


def work_of(call: ast.Call, code: Code | None = None) -> str:
    """The stage whose work it does, if any. With `code`, also for a function of that file that does such work."""
    name = called(call)
    if kind := next((kind for kind, form in _WORK.items() if re.fullmatch(form, name, re.I | re.S)), ""):
        return kind
    own = [each for each in code.all(ast.FunctionDef) if each.name == name] if code else []
    kinds = {work_of(each) for each in calls_in(*own)}
    return next((kind for kind in _WORK if kind in kinds), "")


def trains(loop: ast.AST) -> bool:
    return any(called(each).endswith("backward") for each in calls_in(loop))


def is_exit(node: ast.AST) -> bool:
    value = node.exc if isinstance(node, ast.Raise) else node.value if isinstance(node, ast.Expr) else None
    return bool(value and (called(value) or ast.unparse(value)) in _EXITS)


def only_tells(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and bool(_ONLY_TELLS.fullmatch(called(node.value)))


def is_idle(node: ast.AST) -> bool:
    """It works nothing out: it prints, counts, leaves or gives a constant."""
    if isinstance(node, ast.If):
        return all(map(is_idle, [*node.body, *node.orelse]))
    if isinstance(node, ast.Expr) and called(node.value).endswith(".append"):
        return not calls_in(node)[1:]
    if isinstance(node, ast.Return | ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr) and is_constant(node.value):
        return True
    is_plain = isinstance(node, ast.Pass | ast.Continue | ast.Break | ast.Delete)
    is_for_telling = isinstance(node, ast.Import) and node.names[0].name in ("traceback", "logging", "warnings", "sys")
    return is_plain or is_for_telling or only_tells(node) or is_exit(node)


def is_constant(node: ast.AST | None, scope: ast.AST | None = None) -> bool:
    """With `scope`, also a name that is only ever given constants there."""
    if node is None or isinstance(node, ast.Constant):
        return True
    if isinstance(node, ast.Name):
        given = [each for each in ast.walk(scope) if _mentions(each, node.id)] if scope else []
        return bool(given) and all(isinstance(each, ast.Assign) and is_constant(each.value) for each in given)
    if isinstance(node, ast.Call):
        values = [*node.args, *(each.value for each in node.keywords if each.arg not in ("device", "dtype"))]
        return bool(_OF_CONSTANTS.fullmatch(called(node))) and all(is_constant(each, scope) for each in values)
    if isinstance(node, ast.Dict | ast.List | ast.Tuple | ast.UnaryOp | ast.BinOp):
        return all(is_constant(each, scope) for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
    return ast.unparse(node) in ("np.nan", "math.nan", "math.inf")


def _mentions(node: ast.AST, name: str) -> bool:
    """Whether it may give the name a value, or change that value."""
    if isinstance(node, ast.arg):
        return node.arg == name
    if not isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr | ast.For) or only_tells(node):
        return False
    parts = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", node)]
    return any(isinstance(each, ast.Name) and each.id == name for part in parts for each in ast.walk(part))


def measures(function: ast.AST, code: Code) -> bool:
    """Whether it is a metric, a loss or a reward."""
    given = {ast.unparse(each.value) for each in code.all(ast.keyword) if _MEASURES.search(each.arg or "")}
    return isinstance(function, Function) and (function.name in given or bool(_MEASURES.search(function.name)))
